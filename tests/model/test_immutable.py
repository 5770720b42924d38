"""`Immutable` and `Value` behave as frozen dataclasses do."""

import dataclasses
import pickle

import pytest

from fastforest._model.immutable import Immutable, Value


class Span(Value):
    """Takes its fields by position too."""

    start: int
    stop: int = 9


class Shelf(Immutable, kw_only=True, repr=False):
    """Takes its fields by name alone."""

    span: Span
    items: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        if self.span.start > self.span.stop:
            raise ValueError("backwards")


def test_values_are_compared_and_shown_by_their_fields():
    assert Span(1) == Span(start=1, stop=9) == pickle.loads(pickle.dumps(Span(1, 9)))
    assert len({Span(1), Span(1, 9), Span(2)}) == 2
    assert Span(1) != (1, 9)
    assert repr(Span(1)) == "Span(start=1, stop=9)"


def test_others_are_equal_only_to_themselves_and_share_no_default():
    first, second = Shelf(span=Span(1)), Shelf(span=Span(1))
    assert first != second
    assert "Span" not in repr(first)
    assert first.items == []
    assert first.items is not second.items


def test_a_copy_with_changes_is_checked():
    shelf = Shelf(span=Span(1))
    assert dataclasses.replace(shelf, span=Span(2)).span.start == 2
    with pytest.raises(ValueError, match="backwards"):
        dataclasses.replace(shelf, span=Span(10))


def test_fields_cannot_change():
    span = Span(1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        span.start = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        del span.start


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Span, "needs a value for start"),
        (lambda: Span(1, 2, 3), "too many"),
        (lambda: Span(1, start=1), "too many"),
        (lambda: Span(1, step=1), "no field named step"),
        (lambda: Shelf(Span(1)), "too many"),
    ],
)
def test_wrong_arguments_are_refused(make, message):
    with pytest.raises(TypeError, match=message):
        make()
