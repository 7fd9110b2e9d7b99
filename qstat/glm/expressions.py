"""The arithmetic inside a formula, as a tree of named operations. No text is ever run as Python."""

import ast
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.glm.columns import Columns, as_categories, as_numbers
from qstat.tables.column import Labels, spell
from qstat.wording import row_name

Tree: TypeAlias = list[Any]
"""["column", name], ["number", value], ["is", name, label], or an operation's name and then its operands."""

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_FUNCTIONS = (
    "log",
    "log1p",
    "log2",
    "log10",
    "exp",
    "sqrt",
    "abs",
    "sin",
    "cos",
    "floor",
    "minimum",
    "maximum",
)
_OPERATIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in (*_OPERATORS.values(), *_FUNCTIONS)}


def evaluate(tree: Tree, columns: Columns, name: str) -> Floats | Labels:
    """A bare column comes as it is; anything else as finite numbers. `name` is for messages."""
    if tree[0] == "column":
        return columns[tree[1]]
    with np.errstate(all="ignore"):
        values = np.broadcast_to(_numbers(tree, columns), columns.n_rows)
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not a finite number in {row_name(np.argmin(np.isfinite(values)))}.")
    return values


def _numbers(tree: Tree, columns: Columns) -> Floats:
    match tree:
        case ["column", name]:
            return as_numbers(name, columns[name])
        case ["number", value]:
            return np.array(float(value))
        case ["is", name, label]:
            cells = as_categories(name, columns[name])
            return np.array([spell(level) == label for level in cells.labels], dtype=float)[cells.codes]
    operation, operands = _OPERATIONS[tree[0]], tree[1:]
    return operation(*(_numbers(operand, columns) for operand in operands[: operation.nin])).astype(float)


def dotted_name(node: ast.AST) -> str | None:
    """Such as np.log, or R's Sepal.Length."""
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def function_name(node: ast.AST) -> str:
    called = dotted_name(node.func) if isinstance(node, ast.Call) else None
    return (called or "").removeprefix("np.").removeprefix("numpy.")


def build_tree(node: ast.expr, columns: Columns, quoted: Mapping[str, str]) -> Tree:
    """`quoted` maps each stand-in for a name in backticks to that name."""
    if name := dotted_name(node):
        return ["column", quoted.get(name, name)]

    def build(child: ast.expr) -> Tree:
        return build_tree(child, columns, quoted)

    if isinstance(node, ast.Compare) and any(map(_is_logical, (node.left, *node.comparators))):
        # Python reads `a > 0 & b` as `a > (0 & b)`, and R as `(a > 0) & b`.
        raise InputError("Beside & or |, put each comparison in brackets, as in I((age > 65) & smoker).")
    match node:
        case ast.Constant(value=int() | float() as value):
            return ["number", float(value)]
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(value=str() as label)]):
            return _matches_label(build(left), label, isinstance(sign, ast.Eq), columns)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
            type(operator) in _OPERATORS
        ):
            return [_OPERATORS[type(operator)], build(left), build(right)]
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            return [_OPERATORS[type(unary)], build(operand)]
        case ast.Call(args=[ast.Constant(value=str() as text)]) if function_name(node) == "Q":
            return ["column", text]
        case ast.Call(args=operands, keywords=[]) if function_name(node):
            return _call(function_name(node), operands, build, columns)
    raise InputError(
        f"A formula cannot hold {ast.unparse(node)}. Compute it as a column, and name that column."
    )


def _is_logical(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def _matches_label(column: Tree, label: str, equal: bool, columns: Columns) -> Tree:
    if column[0] != "column":
        raise InputError(f"Only a column can be compared with the text {label!r}.")
    levels = [spell(level) for level in as_categories(column[1], columns[column[1]]).labels]
    if label not in levels:
        raise unknown(f"level of {column[1]!r}:", label, levels)
    matches = ["is", column[1], label]
    return matches if equal else ["subtract", ["number", 1.0], matches]


def _call(name: str, operands: list[ast.expr], build: Callable[[ast.expr], Tree], columns: Columns) -> Tree:
    known = (*_FUNCTIONS, "I", "center", "scale")
    if name not in known:
        raise unknown("function in the formula:", name, known)
    needed = _OPERATIONS[name].nin if name in _OPERATIONS else 1
    if len(operands) != needed:
        raise InputError(f"In a formula, {name}() takes {needed} argument(s), not {len(operands)}.")
    trees = [build(operand) for operand in operands]
    if name in _OPERATIONS:
        return [name, *trees]
    if name == "I":
        return trees[0]
    values = evaluate(["positive", trees[0]], columns, f"The argument of {name}()")
    assert not isinstance(values, Labels)
    centred = ["subtract", trees[0], ["number", float(values.mean())]]
    return centred if name == "center" else ["divide", centred, ["number", float(values.std(ddof=1)) or 1.0]]
