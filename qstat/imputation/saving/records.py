"""The means to spell out a format: each says how one kind of value is written, and read back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def plain(kind: type) -> Codec:
    return Codec(kind, kind)


def array(dtype: str) -> Codec:
    def convert(values: Any) -> Any:
        return np.ascontiguousarray(values, dtype)

    return Codec(convert, convert)


def optional(codec: Codec) -> Codec:
    return Codec._make(lambda value, way=way: None if value is None else way(value) for way in codec)


def listed(codec: Codec) -> Codec:
    return Codec._make(lambda values, way=way: list(map(way, values)) for way in codec)


def record(kind: Callable[..., Any], /, **fields: tuple[str, Codec]) -> Codec:
    """Each keyword is a name in the file, and comes with the attribute of `kind` that it holds."""
    return Codec(
        lambda value: {name: codec.write(getattr(value, own)) for name, (own, codec) in fields.items()},
        lambda state: kind(**{own: codec.read(state[name]) for name, (own, codec) in fields.items()}),
    )


def one_of(kinds: Mapping[str, tuple[type, Codec]]) -> Codec:
    """A record of one of several types. Its name in `kinds` is saved as its "kind"."""
    names = {kind: name for name, (kind, _) in kinds.items()}
    return Codec(
        lambda value: {"kind": names[type(value)], **kinds[names[type(value)]][1].write(value)},
        lambda state: kinds[state["kind"]][1].read(state),
    )


INTEGER, NUMBER, TEXT, SWITCH = plain(int), plain(float), plain(str), plain(bool)
INTS, FLOATS, SINGLES = array("i8"), array("f8"), array("f4")
