"""Makes a copy of a pipeline or meta-estimator predict through one compiled plan.

The copy keeps its class and its parts, since programs index it, test its type and fit it again.
Only its predicting methods are replaced, on the instance, and they notice when a part changes.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fastforest._estimators.base import Wrapper
from fastforest._sources.subclasses import SHORTCUT

_METHODS = ("decision_function", "predict", "predict_log_proba", "predict_proba", "score_samples")
_ADDED = (*_METHODS, "describe", "__reduce_ex__")


class _Compiled(NamedTuple):
    methods: dict[str, Callable[[Any], Any]]
    live: list[dict[str, Any]]
    """The attributes of each part."""
    seen: list[dict[str, Any]]
    """What they were."""
    wrapper: Wrapper | None


class Shortcuts:
    """The compiled methods of `model`.

    `convert` gives the wrapper of a whole model, and `parts_of` the objects that its answers
    depend on. `restore` gives a plain copy these methods again, and is named in pickles.
    """

    def __init__(
        self,
        model: Any,
        convert: Callable[[Any], Wrapper],
        parts_of: Callable[[Any], Iterable[Any]],
        restore: Callable[[Any], Any],
    ) -> None:
        self._model, self._convert = model, convert
        self._parts_of, self._restore = parts_of, restore
        wrapper = convert(without_shortcuts(model))
        added = {name: self._method(name) for name in _METHODS if hasattr(model, name)}
        vars(model).update(added, describe=self._describe, __reduce_ex__=self._reduce)
        self._compiled = self._watch(wrapper)

    def _watch(self, wrapper: Wrapper | None) -> _Compiled:
        live = [vars(part) for part in self._parts_of(self._model)]
        seen = [{k: [*v] if type(v) is list else v for k, v in own.items()} for own in live]
        has_code = [name for name in _METHODS if name in dir(type(wrapper))]
        methods = {name: getattr(wrapper, name) for name in has_code if hasattr(wrapper, name)}
        return _Compiled(methods, live, seen, wrapper)

    def _current(self) -> _Compiled:
        """Return what was compiled, after compiling again if a part was changed or fitted."""
        compiled = self._compiled
        try:
            # An object that is still the same one is not compared, so this is quick.
            if compiled.live == compiled.seen:
                return compiled
        except ValueError:
            pass  # An array was replaced.
        wrapper = None
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            wrapper = self._convert(without_shortcuts(self._model))
        self._compiled = self._watch(wrapper)
        return self._compiled

    def _method(self, name: str) -> Callable[..., Any]:
        model, current = self._model, self._current

        @functools.wraps(getattr(model, name))
        def method(X: Any, *arguments: Any, **options: Any) -> Any:
            compiled = current()
            fast = compiled.methods.get(name)
            if fast and not options and not arguments:
                try:
                    return fast(X)
                except (TypeError, ValueError):
                    # scikit-learn has the last word on what it knows.
                    if _are_records(X) or getattr(compiled.wrapper, "unseen_categories", None):
                        raise
            elif fast and _are_records(X):
                return fast(X, *arguments, **options)
            return getattr(without_shortcuts(model), name)(X, *arguments, **options)

        setattr(method, SHORTCUT, True)
        return method

    def _describe(self) -> dict[str, Any]:
        """Return what `Predictor.describe` does, whose steps say what runs where."""
        wrapper = self._current().wrapper
        if wrapper is None:
            raise ValueError("this model was changed into one that fastforest cannot compile")
        return wrapper.predictor_.describe()

    def _reduce(self, protocol: int) -> Any:
        plain = without_shortcuts(self._model)
        if self._current().wrapper is None:
            return plain.__reduce_ex__(protocol)
        return self._restore, (plain,)


def has_shortcuts(model: Any) -> bool:
    """Say whether `model` predicts through a compiled plan."""
    return hasattr(vars(model).get("predict"), SHORTCUT)


def without_shortcuts(model: Any) -> Any:
    """Return a shallow copy of `model` whose methods are those of its class."""
    plain = object.__new__(type(model))
    added = _ADDED if has_shortcuts(model) else ()
    vars(plain).update({key: value for key, value in vars(model).items() if key not in added})
    return plain


def _are_records(X: Any) -> bool:
    return isinstance(X[0] if isinstance(X, list | tuple) and X else X, Mapping)
