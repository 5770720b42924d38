"""Finds the model's features, and the columns to keep, among a file's columns."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fastforest._cli.messages import counted, listed, quoted
from fastforest._runtime import InputFeatures


class Selection(NamedTuple):
    """Positions in the file."""

    features: list[int]
    kept: list[int]


def loose(name: str) -> str:
    """Return a name without its letter case and spacing. NumPy starts a header with `#`."""
    return re.sub(r"^\s*#\s|[\s_\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def numbered(width: int) -> list[str]:
    """Return the names of columns that have none."""
    return [str(number) for number in range(1, width + 1)]


def select(
    names: Sequence[str],
    inputs: InputFeatures,
    keep: Sequence[str],
    *,
    by_name: bool,
    ignored: Collection[int] = (),
) -> Selection:
    """Return the features and the kept columns.

    By position, the features are the columns that are neither kept nor `ignored`.
    """
    kept = find(names, keep, "--keep")
    if by_name and (wanted := inputs.needed_names) is not None:
        found = _match(names, wanted)
        if missing := [name for name in wanted if name not in found]:
            raise ValueError(
                f"the model needs {counted(len(missing), 'column')} that the file lacks: "
                f"{listed(missing)}; {_what_there_is(names)}"
            )
        return Selection([found[name] for name in wanted], kept)
    taken = {*kept, *ignored}
    features = [position for position in range(len(names)) if position not in taken]
    if inputs.open_width:
        del features[inputs.n_features :]
    if len(features) == inputs.n_features:
        return Selection([features[index] for index in inputs.needed], kept)
    if len(names) - len(ignored) == inputs.n_features:
        raise ValueError(
            f"the model takes {counted(inputs.n_features, 'column')} by position, and a column "
            f"named by --keep is not one of them, which leaves only {len(features)}"
        )
    advice = "; name the others with --keep" if len(features) > inputs.n_features else ""
    raise ValueError(
        f"the model takes {counted(inputs.n_features, 'column')} by position, but the file has "
        f"{len(features)}{' besides those kept' if kept else ''}{advice}"
    )


def find(names: Sequence[str], wanted: Sequence[str], option: str) -> list[int]:
    """Return the columns that an option gives by name or by number, joined by commas or not."""
    items = [part for item in wanted for part in ([item] if item in names else item.split(","))]
    positions = []
    for item in items:
        position = _match(names, [item]).get(item)
        if position is None and item.strip().isdecimal() and 1 <= int(item) <= len(names):
            position = int(item) - 1
        if position is None:
            raise ValueError(f"{option} {quoted(item)} is not a column; {_what_there_is(names)}")
        positions.append(position)
    return list(dict.fromkeys(positions))


def _match(names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Return where each name is. Closer spellings go first, so `a` and `A` can both exist."""
    if repeated := [name for name, count in Counter(wanted).items() if count > 1]:
        raise ValueError(f"the model has several features named {listed(repeated)}")
    found: dict[str, int] = {}
    for spelling in (str, lambda name: name.strip().replace(" ", "_"), loose):
        if len(found) == len(wanted):
            break
        taken, free = set(found.values()), defaultdict(list)
        for position, name in enumerate(names):
            if position not in taken:
                free[spelling(name)].append(position)
        left = [name for name in wanted if name not in found]
        rivals = Counter(map(spelling, left))
        for name in left:
            positions = free[spelling(name)]
            if len(positions) > 1:
                numbers = " and ".join(str(position + 1) for position in positions)
                raise ValueError(f"columns {numbers} could each be {quoted(name)}; rename one")
            if positions and rivals[spelling(name)] == 1:
                found[name] = positions[0]
    return found


def _what_there_is(names: Sequence[str]) -> str:
    is_garbled = any("\ufffd" in name for name in names)
    advice = " (the header is not UTF-8: pass --encoding, such as cp1252)" if is_garbled else ""
    return f"there are {listed(names)}{advice}"
