"""From a rule's text to a tree over the modelled columns. Python's spelling and R's are both read.

A number's leaf is ["column", position]. A category's is ["lookup", position, table], where the table has a
number for an unseen level and then one for each level.
"""

import ast
import keyword
import re
from collections.abc import Hashable, Sequence
from functools import reduce
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.expressions import SIGNS, Grammar, Tree, calculate, dotted_name, function_name
from qstat.tables import Column, Schema
from qstat.tables.column import spell

COMPARISONS = tuple(SIGNS.values())
_LOGIC = ("logical_and", "logical_or", "logical_not")
_LONGEST = 5000  # characters
_TOKENS = re.compile(r"""`[^`]+`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|%in%|%/%|%%|&&?|\|\|?|!(?!=)|[~^\n]""")
# As in R and in pandas' `query`, & and | bind less tightly than a comparison.
_RESPELLED = {"^": "**", "%in%": " in ", "%/%": "//", "%%": "%", "\n": " ", "!": " not ", "~": " not "}
_RESPELLED |= {"&": " and ", "&&": " and ", "|": " or ", "||": " or "}
_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "Inf": np.inf, "inf": np.inf, "pi": np.pi}
_YES = {"yes", "y", "true", "checked", "positive", "pos", "present"}
_NO = {"no", "n", "false", "unchecked", "negative", "neg", "absent"}


def level_numbers(column: Column) -> Floats | None:
    """What a category's levels count as in arithmetic: themselves, or 1 for a yes and 0 for a no."""
    if all(isinstance(level, Real | np.bool_) for level in column.levels):
        return np.array(column.levels, float)
    words = [spell(level).casefold() for level in column.levels]
    if set(words) <= _YES | _NO | {"0", "1"}:
        return np.array([word in _YES or word == "1" for word in words], float)
    return None


def written_name(name: Hashable) -> str:
    if isinstance(name, int):
        return f"x{name}"
    text = str(name)
    is_plain = (
        text.isascii()
        and not text.startswith("_")
        and all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))
    )
    return text if is_plain and text not in _CONSTANTS else f"`{text}`"


def written_level(level: Any) -> str:
    return spell(float(level)) if isinstance(level, Real | np.bool_) else repr(spell(level))


def as_truth(tree: Tree) -> Tree:
    """A tree whose value is 1 where this one's is not 0."""
    if tree[0] in COMPARISONS + _LOGIC:
        return tree
    return _folded(["not_equal", tree, ["number", 0.0]])


def _folded(comparison: Tree) -> Tree:
    """A category compared with a number is one leaf, so that each of its levels is judged alone."""
    match comparison:
        case [name, ["lookup", position, table], ["number", value]] if name in COMPARISONS:
            return ["lookup", position, calculate([name, ["table"], ["number", value]], lambda _: table)]
    return comparison


class Reader:
    def __init__(self, schema: Schema) -> None:
        self.columns = schema.modelled
        self._carried = {str(column.name): column for column in schema.columns if not column.is_modelled}
        self._positions: dict[str, int] = {}
        for spelling in (lambda name: normalize("NFKC", written_name(name).strip("`")), str):
            self._positions |= {spelling(column.name): j for j, column in enumerate(self.columns)}
        self._quoted: dict[str, str] = {}
        self._target: int | None = None
        choose = (3, lambda condition, *branches: ["where", as_truth(condition), *branches])
        functions: dict[str, tuple[int, Any]] = {
            "ifelse": choose,
            "where": choose,
            **dict.fromkeys(["min", "pmin"], (2, lambda *trees: ["minimum", *trees])),
            **dict.fromkeys(["max", "pmax"], (2, lambda *trees: ["maximum", *trees])),
            "round": (2, _rounded),
            "I": (1, lambda tree: tree),
        }
        self._grammar = Grammar("rule", self._leaf, self._special, functions)

    def tree(self, text: str, target: int | None = None) -> Tree:
        """A label stands for the number of that level of the column `target`."""
        if len(text) > _LONGEST:
            raise InputError(f"A rule may have {_LONGEST:,} characters, and this one has {len(text):,}.")
        self._target = target
        try:
            return self._grammar.tree(ast.parse(_TOKENS.sub(self._respelled, text).strip(), mode="eval").body)
        except (SyntaxError, RecursionError, OverflowError) as error:
            raise InputError(
                "It cannot be read. Compare with ==, and put a name with spaces or signs in `backticks`."
            ) from error

    def equation(self, target: int, text: str) -> Tree:
        """That the column `target` equals the expression."""
        column, tree = self.columns[target], self.tree(text, target)
        if column.levels and level_numbers(column) is None and not _gives_labels(tree):
            example = f"ifelse(..., {written_level(column.levels[0])}, {written_level(column.levels[-1])})"
            raise InputError(f"Column {column.name!r} holds labels, so give them, as in {example}.")
        return ["equal", self._numbers(target, or_codes=True), tree]

    def _respelled(self, token: re.Match[str]) -> str:
        if token[0][0] != "`":
            return _RESPELLED.get(token[0], token[0])
        stand_in = f"_quoted_{len(self._quoted)}_"
        self._quoted[stand_in] = token[0][1:-1]
        return stand_in

    def _position(self, name: str) -> int:
        name = self._quoted.get(name, name)
        if name in self._carried:
            raise InputError(f"Column {name!r} is not modelled, as {self._carried[name].reason}.")
        if name not in self._positions:
            raise unknown("column", name, [written_name(column.name).strip("`") for column in self.columns])
        return self._positions[name]

    def _leaf(self, name: str) -> Tree:
        if name in _CONSTANTS and name not in self._positions:
            return ["number", _CONSTANTS[name]]
        return self._numbers(self._position(name))

    def _numbers(self, position: int, *, or_codes: bool = False) -> Tree:
        column = self.columns[position]
        if not column.levels:
            return ["column", position]
        numbers = level_numbers(column)
        if numbers is None and not or_codes:
            example = f"{written_name(column.name)} == {written_level(column.levels[0])}"
            raise InputError(f"Column {column.name!r} holds labels, so compare it with one, as in {example}.")
        return [
            "lookup",
            position,
            np.append(np.nan, range(len(column.levels)) if numbers is None else numbers),
        ]

    def _special(self, node: ast.expr) -> Tree | None:
        tree = self._grammar.tree
        match node:
            case ast.BoolOp(operator, operands):
                name = "logical_and" if isinstance(operator, ast.And) else "logical_or"
                return reduce(lambda a, b: [name, a, b], (as_truth(tree(operand)) for operand in operands))
            case ast.UnaryOp(ast.Not(), operand):
                return ["logical_not", as_truth(tree(operand))]
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as value)):
                return ["number", -float(value)]
            case ast.Compare(left, [first, *signs], [middle, *others]) if signs:
                parts = ast.Compare(left, [first], [middle]), ast.Compare(middle, signs, others)
                return ["logical_and", *map(tree, parts)]
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [listed]):
                among = self._among(left, listed)
                return among if isinstance(sign, ast.In) else ["logical_not", among]
            case ast.Compare(left, [sign], [ast.Constant(value=str() as label)]) if type(sign) in SIGNS:
                return self._against_label(left, sign, label)
            case ast.Compare(left, [sign], [right]) if type(sign) in SIGNS:
                return _folded([SIGNS[type(sign)], tree(left), tree(right)])
            case ast.Constant(value=str() as label):
                return self._label(label)
            case ast.Call(func, [operand], []) if function_name(node) == "round":
                return tree(ast.Call(func, [operand, ast.Constant(0)], []))
        return None

    def _among(self, left: ast.expr, listed: ast.expr) -> Tree:
        is_vector = isinstance(listed, ast.Call) and function_name(listed) == "c"
        members = getattr(listed, "args" if is_vector else "elts", [listed])
        if not members:
            raise InputError("Its list is empty.")
        tests = (self._grammar.tree(ast.Compare(left, [ast.Eq()], [each])) for each in members)
        return reduce(_either, tests)

    def _against_label(self, left: ast.expr, sign: ast.cmpop, label: str) -> Tree:
        name = dotted_name(left)
        if name is None or not self.columns[position := self._position(name)].levels:
            raise InputError(f"Only a category can be compared with the text {label!r}.")
        column = self.columns[position]
        if not (column.ordered or isinstance(sign, ast.Eq | ast.NotEq)):
            raise InputError(f"The levels of {column.name!r} have no order, so compare them with == or !=.")
        codes = ["lookup", position, np.append(np.nan, range(len(column.levels)))]
        return _folded([SIGNS[type(sign)], codes, ["number", _code(column, label)]])

    def _label(self, label: str) -> Tree:
        if self._target is None or not (column := self.columns[self._target]).levels:
            raise InputError(f"The text {label!r} stands where a number is needed.")
        code, numbers = _code(column, label), level_numbers(column)
        return ["number", float(code if numbers is None else numbers[code]), "label"]


def _code(column: Column, label: str) -> int:
    levels = [spell(level) for level in column.levels]
    if label not in levels:
        raise unknown(f"level of {column.name!r}:", label, levels)
    return levels.index(label)


def _either(a: Tree, b: Tree) -> Tree:
    return ["lookup", a[1], np.maximum(a[2], b[2])] if a[0] == b[0] == "lookup" else ["logical_or", a, b]


def _rounded(tree: Tree, digits: Tree) -> Tree:
    scale = ["power", ["number", 10.0], digits]
    return ["divide", ["rint", ["multiply", tree, scale]], scale]


def _gives_labels(tree: Sequence[Any]) -> bool:
    return all(map(_gives_labels, tree[2:])) if tree[0] == "where" else tree[0] == "number" and len(tree) > 2
