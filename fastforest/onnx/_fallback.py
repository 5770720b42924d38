"""What is left to onnxruntime: some nodes of a graph, or small calls of a whole one."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from onnx import NodeProto

from fastforest._sources.onnx.operators import is_tree_operator

_CPU = "CPUExecutionProvider"
# Earlier releases have faults of their own in classifiers.
_SAME_ANSWERS_FROM = (1, 28)
# In units of onnxruntime's time for one row in one tree: what it costs to cut a graph into steps.
_COST_OF_CUTTING, _COST_PER_OPERATOR = 600, 150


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


def count_trees(nodes: Iterable[NodeProto]) -> list[int]:
    """Return the number of trees in each tree operator among `nodes`."""
    return list(map(_count_trees, filter(is_tree_operator, nodes)))


def _count_trees(node: NodeProto) -> int:
    """Take the trees to be numbered in order, as converters do."""
    for item in node.attribute:
        if item.name == "tree_roots":
            return max(len(item.ints), 1)
        if item.name == "nodes_treeids" and item.ints:
            return abs(int(item.ints[-1] - item.ints[0])) + 1
    return 1
