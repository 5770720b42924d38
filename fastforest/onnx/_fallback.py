"""What is left to onnxruntime: some nodes of a graph, or small calls of a whole one."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

_CPU = "CPUExecutionProvider"
# Earlier releases have faults of their own in classifiers.
_SAME_ANSWERS_FROM = (1, 28)
# In units of onnxruntime's time for one row in one tree: what it costs to cut a graph into steps.
_COST_OF_CUTTING, _COST_PER_OPERATOR = 600, 150
_LARGEST_VECTOR = 64


class Runtime:
    """Opens onnxruntime sessions with the caller's arguments."""

    def __init__(
        self,
        sess_options: Any,
        providers: Sequence[Any] | None,
        provider_options: Any,
        **options: Any,
    ) -> None:
        self.sess_options, self._providers = sess_options, providers
        self._provider_options, self._options = provider_options, options

    def open(self, content: bytes, *, one_thread: bool = False) -> Any:
        """Return a session for a model's bytes. `one_thread` yields to the caller's own options."""
        import onnxruntime

        sess_options = self.sess_options
        if one_thread and sess_options is None:
            sess_options = onnxruntime.SessionOptions()
            sess_options.intra_op_num_threads = 1
        try:
            return onnxruntime.InferenceSession(
                content, sess_options, self._providers, self._provider_options, **self._options
            )
        except Exception as error:
            if not is_runtime_error(error):
                raise
            raise ValueError(f"onnxruntime refuses the model: {error}") from None

    def most_rows_whole(self, counts: Sequence[int]) -> int:
        """Return the largest call that is quicker, with the same bits, if a graph is not cut.

        `counts` has the number of trees in each of its operators.
        """
        import onnxruntime

        version = tuple(map(int, re.findall(r"\d+", onnxruntime.__version__)))
        # On several threads, onnxruntime adds an operator's trees in another order.
        is_serial = self.sess_options is None or self.sess_options.intra_op_num_threads == 1
        if (
            not counts
            or version < _SAME_ANSWERS_FROM
            or list(self._providers or [_CPU]) != [_CPU]
            or not (is_serial or max(counts) == 1)
        ):
            return 0
        return (_COST_OF_CUTTING + _COST_PER_OPERATOR * len(counts)) // sum(counts)


def bare_run(session: Any) -> Callable[[Sequence[str], Any, Any], list[Any]]:
    """Return a session's `run` without its checks in Python, which take as long as one row does."""
    run: Callable[[Sequence[str], Any, Any], list[Any]] = session._sess.run  # noqa: SLF001
    return run


def is_runtime_error(error: Exception) -> bool:
    """Say whether onnxruntime raised `error`. Its errors have no base class of their own."""
    return type(error).__module__.startswith("onnxruntime")


class RuntimeLogarithm:
    """onnxruntime's `Log` for float32, as a `stacks.Logarithm`. Its bits depend on the build."""

    def __init__(self) -> None:
        self._vector_size = 1
        self._alone: dict[float, float] = {}

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        firsts, seconds = np.split(values, 2)
        for value in set(seconds.tolist()) - self._alone.keys():
            self._alone[value] = self._log(np.array([value], np.float32))[0]
        alone = np.array([self._alone[value] for value in seconds.tolist()], np.float32)
        size = len(firsts) + -len(firsts) % _LARGEST_VECTOR
        together = self._log(np.resize(firsts, size))[: len(firsts)]
        for place in np.flatnonzero(together != alone)[:1]:
            same = self._log(np.full(2 * _LARGEST_VECTOR - 1, firsts[place]))
            self._vector_size = 1 + int(np.count_nonzero(same != together[place]))
        return np.concatenate([together, alone])

    def count_left_over(self, n_items: int) -> int:
        return n_items % self._vector_size

    def _log(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._run(["y"], {"x": values}, None)[0])

    @cached_property
    def _run(self) -> Callable[[Sequence[str], Any, Any], list[Any]]:
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None]) for name in "xy")
        graph = helper.make_graph([helper.make_node("Log", ["x"], ["y"])], "log", [x], [y])
        model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
        return bare_run(
            Runtime(None, [_CPU], None).open(model.SerializeToString(), one_thread=True)
        )
