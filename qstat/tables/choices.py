"""What the user and the file's reader have said of each column, checked before any cell is read."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qstat.errors import InputError, unknown
from qstat.tables.column import listing
from qstat.tables.missing_codes import as_codes


@dataclass(frozen=True)
class Choice:
    categorical: bool = False
    number: bool = False
    bounds: tuple[float | None, float | None] | None = None
    censored: bool = False
    na: tuple[Any, ...] = ()
    guesses_codes: bool = True
    declared_codes: tuple[Any, ...] = ()
    value_labels: Mapping[Any, Any] = field(default_factory=dict)


def choices_for(
    names: Sequence[Hashable],
    attrs: Mapping[Any, Any],
    *,
    exclude: Iterable[Hashable] | None,
    categorical: Iterable[Hashable] | None,
    bounds: Mapping[Any, Any] | None,
    na: Mapping[Any, Any] | None,
    censored: Iterable[Hashable] | None,
) -> dict[int, Choice]:
    """By position, for each column that is not excluded."""
    if bounds is not None and not isinstance(bounds, Mapping):
        raise InputError(f"`bounds` must map column names to (low, high), not {bounds!r}.")
    if na is not None and not isinstance(na, Mapping):
        raise InputError(f"`na` must map column names to codes, as in {{'weight': [999]}}, not {na!r}.")
    excluded, forced, bounded, coded, limited = (
        _chosen(given, names) for given in (exclude, categorical, bounds, na, censored)
    )
    if both := forced & bounded:
        raise InputError(f"A column cannot be categorical and have bounds: {listing(both)}.")
    if both := forced & limited:
        raise InputError(f"A column cannot be categorical and censored: {listing(both)}.")
    declared, labels = attrs.get("missing_codes", {}), attrs.get("value_labels", {})

    def choice(name: Hashable) -> Choice:
        codes = as_codes(na[name]) if na and name in coded else ()
        return Choice(
            categorical=name in forced,
            number=name in bounded or name in limited,
            bounds=_ends(name, bounds[name]) if bounds and name in bounded else None,
            censored=name in limited,
            na=codes,
            guesses_codes=bool(codes) or name not in coded,
            declared_codes=tuple(code for code in as_codes(declared.get(name, ())) if code not in codes),
            value_labels=labels.get(name, {}),
        )

    spoken_of, nothing = forced.union(bounded, coded, limited, declared, labels), Choice()
    return {
        j: choice(name) if name in spoken_of else nothing
        for j, name in enumerate(names)
        if name not in excluded
    }


def _chosen(given: Iterable[Hashable] | None, names: Sequence[Hashable]) -> set[Hashable]:
    if given is None:
        return set()
    chosen, known = [given] if isinstance(given, str | int) else list(given), set(names)
    for name in chosen:
        if name not in known:
            raise unknown("column", name, names)
    return set(chosen)


def _ends(name: Hashable, bounds: Any) -> tuple[float | None, float | None]:
    try:
        low, high = (None if end is None else float(end) for end in bounds)
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name!r} must be (low, high), not {bounds!r}.") from None
    return low, high
