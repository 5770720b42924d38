"""What lets a wrapper take its model's place: the model serves whatever the wrapper lacks."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

from fastforest._sources import source_of, unfrozen
from fastforest._sources.dialect import Dialect
from fastforest._sources.sklearn import private

_OWN_ATTRIBUTES = ("estimator", "estimator_", "n_jobs", "predictor_")
# Methods of the libraries' models that can change an answer, by the start of their names.
_CHANGING = (
    "boost",
    "drop_unused_features",
    "fit",
    "grid_search",
    "load_",
    "model_from_string",
    "partial_fit",
    "randomized_search",
    "reset_parameter",
    "rollback_one_iter",
    "select_features",
    "set_",
    "shrink",
    "shuffle_models",
    "update",
)

NO_DATA: Any = type("NoData", (), {"__repr__": lambda _: "..."})()
"""The default of `X`, for a call that passes its data under the source's name for them."""


def snapshot(model: Any) -> Any:
    """Return a cheap copy that shares the trees, which fitting again replaces but never changes."""
    source = source_of(model)
    if not hasattr(model, "get_params") or not (source is None or source.copies_share_trees):
        return model
    twin = copy.copy(model)
    # A warm start appends to the lists of trees.
    vars(twin).update({key: [*item] for key, item in vars(twin).items() if type(item) is list})
    return twin


def by_keyword(
    method: Callable[..., Any], X: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the data and the other arguments by name, as the source's `method` reads them."""
    parameters = inspect.signature(method).parameters.values()
    first, *names = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    if X is NO_DATA and first not in options:
        raise TypeError(f"{method.__name__}() is missing its argument {first!r}")
    if len(arguments) > len(names):
        raise TypeError(f"{method.__name__}() takes at most {len(names) + 1} positional arguments")
    positional = dict(zip(names, arguments, strict=False))
    if twice := positional.keys() & options.keys():
        raise TypeError(f"{method.__name__}() got multiple values for argument {min(twice)!r}")
    return options.pop(first) if X is NO_DATA else X, positional | options


class StandIn:
    """Hands the public names that a wrapper lacks to its model."""

    estimator: Any
    _dialect: Dialect | None = None
    _source: Any = None
    """The fitted model as it was when it was converted."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _OWN_ATTRIBUTES or "estimator" not in vars(self):
            return object.__getattribute__(self, name)
        if self._dialect is None and name.endswith("_"):
            return object.__getattribute__(self, "predictor_")  # Raises NotFittedError.
        source = unfrozen(self.estimator) if self._dialect is None else self._source
        try:
            found = getattr(source, name)
        except AttributeError:
            if hasattr(type(source), name):
                raise
        else:
            is_changing = inspect.isroutine(found) and name.startswith(_CHANGING)
            return self._changing(name) if is_changing else found
        # One of the wrapper's own properties may have failed, and has the better message.
        return object.__getattribute__(self, name)

    def __dir__(self) -> list[str]:
        # A notebook's display reads all that is listed; `expected_value` is costly and can raise.
        own = (name for name in object.__dir__(self) if name != "expected_value")
        served = set() if self._dialect is None else set(dir(self._source)) - set(_OWN_ATTRIBUTES)
        public = {name for name in served if not name.startswith("_")}
        return [*public.union(name for name in own if hasattr(self, name))]

    def _changing(self, name: str) -> Callable[..., Any]:
        """Return the model's method, followed by a new conversion."""
        holder = vars(self).get("estimator_", self.estimator)
        model = unfrozen(holder)
        if model is not holder:
            raise AttributeError(f"{name} is not available, since it would change a frozen model")
        method = getattr(model, name)

        @functools.wraps(method)
        def change(*arguments: Any, **options: Any) -> Any:
            try:
                answer = method(*arguments, **options)
            finally:
                self._convert_again()
            return self if answer is model else answer

        return change

    def _convert_again(self) -> None:
        raise NotImplementedError

    # `partial_dependence` picks its method by `isinstance`, which also asks for `__class__`.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        is_recursive = self._dialect is not None and private.has_recursion(self._source)
        kind: type = type(self)
        return _recursive_twin(kind) if is_recursive else kind

    def _compute_partial_dependence_recursion(self, grid: Any, features: Any) -> Any:
        return private.recursive_dependence(self._source, grid, features)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # The default would insist on `__class__`, which has no public name.
        return object.__new__, (type(self),), self.__getstate__()


@functools.cache
def _recursive_twin(wrapper: type) -> type:
    """Return a namesake of `wrapper` that makes plain instances, and that counts as recursive."""
    members = {
        "__new__": lambda _, *arguments, **options: wrapper(*arguments, **options),
        "__module__": wrapper.__module__,
        "__doc__": wrapper.__doc__,
    }
    twin: type = type(wrapper)(wrapper.__name__, (wrapper,), members)
    private.register_as_recursive(twin)
    return twin
