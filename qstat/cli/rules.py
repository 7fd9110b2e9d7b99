"""Rules as flags, such as --derived "bmi=weight / height**2", and as a TOML file."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

from qstat.errors import InputError, unknown

_IN_FILE: dict[str, Any] = {
    "derived": dict,
    "only_if": dict,
    "bounds": dict,
    "predictors": dict,
    "censored": list | str,
    "by": list | str,
    "find_rules": bool,
}
_PARTS = re.compile(r"""((?:`[^`]*`|"[^"]*"|'[^']*'|[^:])*)(?::(.*))?""", re.DOTALL)


def named(given: str, table: Any, flag: str, form: str) -> tuple[str, str]:
    """A column's name may hold an equals sign, and so may what follows it."""
    names = [str(name) for name in getattr(table, "columns", table) if given.startswith(f"{name}=")]
    name = max(names, key=len) if names else given.partition("=")[0]
    if "=" not in given or given[len(name) + 1 :].startswith("="):
        raise InputError(f"{flag} takes {form}, not {given!r}.")
    return name if names else name.strip(), given[len(name) + 1 :].strip()


def _parts(text: str) -> tuple[str, str | None]:
    """Before and after the first colon that is not in quotes."""
    parts = _PARTS.fullmatch(text)
    assert parts is not None
    return parts[1].strip(), parts[2] and parts[2].strip()


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def expressions(given: list[str], table: Any) -> dict[str, str]:
    return dict(named(each, table, "--derived", 'COLUMN=FORMULA, such as "total=a + b"') for each in given)


def conditions(given: list[str], table: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in given:
        name, text = named(each, table, "--only-if", "COLUMN=CONDITION, such as \"cost=admitted == 'yes'\"")
        condition, value = _parts(text)
        if value and value[0] in "'\"":
            found[name] = condition, value[1:-1]
        else:
            found[name] = (condition, _number_or_text(value)) if value else condition
    return found


def ranges(given: list[str], table: Any) -> dict[str, Any]:
    found, form = {}, "COLUMN=LOW:HIGH, such as age=18:100"
    for each in given:
        name, text = named(each, table, "--bounds", form)
        ends = _parts(text)
        if ends[1] is None:
            raise InputError(f"--bounds takes {form}, not {each!r}.")
        found[name] = tuple(_number_or_text(end) if end else None for end in ends)
    return found


def lists(given: list[str], table: Any) -> dict[str, list[str]]:
    pairs = (named(each, table, "--predictors", "COLUMN=A,B, such as ldl=age,hdl") for each in given)
    return {
        name: [text] if text in table else [part.strip() for part in text.split(",") if part]
        for name, text in pairs
    }


def with_file(path: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The options of a TOML file, under those of the flags. There, an open end of `bounds` is empty text."""
    try:
        written = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    for option, value in written.items():
        if option not in _IN_FILE:
            raise unknown(f"option in {path}:", option, _IN_FILE)
        if not isinstance(value, _IN_FILE[option]):
            forms = {dict: f"a section [{option}] with a line for each column", bool: "true or false"}
            raise InputError(
                f"In {path}, {option} must be {forms.get(_IN_FILE[option], 'a list of columns')}."
            )
        for name, own in value.items() if isinstance(value, dict) else ():
            if isinstance(own, dict):
                raise InputError(
                    f'In {path}, put a name with a dot in quotes, as in "{name}.{next(iter(own), "")}".'
                )
            if option == "bounds" and isinstance(own, list):
                value[name] = [None if end == "" else end for end in own]
    both = {
        option: written[option] | flags[option]
        for option in written.keys() & flags
        if _IN_FILE[option] is dict
    }
    return written | flags | both


def flag(option: str, column: object, value: Any) -> str:
    """The flag that gives one column that value of the option."""
    parts = list(value) if isinstance(value, tuple | list) else [value]
    if option == "only_if" and len(parts) > 1:
        parts[1] = repr(parts[1])
    text = f"{column}={':'.join('' if p is None else str(p) for p in parts)}"
    is_inert = re.search(r'["$`\\]|!(?!=)', text) is None
    return f"--{option.replace('_', '-')} " + (f'"{text}"' if is_inert and "'" in text else shlex.quote(text))
