"""The expressions inside a formula: arithmetic, labels, and the functions that learn from the table."""

import ast
from collections.abc import Mapping

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.expressions import Grammar, Tree, calculate, function_name
from qstat.glm.columns import Columns, as_categories, as_numbers
from qstat.tables.column import Labels, spell
from qstat.wording import row_name

__all__ = ["Tree", "build_tree", "evaluate", "function_name"]


def evaluate(tree: Tree, columns: Columns, name: str) -> Floats | Labels:
    """A bare column comes as it is; anything else as finite numbers. `name` is for messages."""
    if tree[0] == "column":
        return columns[tree[1]]
    with np.errstate(all="ignore"):
        values = np.broadcast_to(calculate(tree, lambda leaf: _numbers(leaf, columns)), columns.n_rows)
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not a finite number in {row_name(np.argmin(np.isfinite(values)))}.")
    return values


def _numbers(leaf: Tree, columns: Columns) -> Floats:
    match leaf:
        case ["column", name]:
            return as_numbers(name, columns[name])
        case ["is", name, label]:
            cells = as_categories(name, columns[name])
            return np.array([spell(level) == label for level in cells.labels], dtype=float)[cells.codes]
    raise KeyError(leaf[0])


def build_tree(node: ast.expr, columns: Columns, quoted: Mapping[str, str]) -> Tree:
    """`quoted` maps each stand-in for a name in backticks to that name."""

    def special(node: ast.expr) -> Tree | None:
        match node:
            case ast.Compare(left, _, others) if any(map(_is_logical, (left, *others))):
                # Python reads `a > 0 & b` as `a > (0 & b)`, and R as `(a > 0) & b`.
                raise InputError(
                    "Beside & or |, put each comparison in brackets, as in I((age > 65) & smoker)."
                )
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(value=str() as label)]):
                return _matches_label(grammar.tree(left), label, isinstance(sign, ast.Eq), columns)
            case ast.Call(args=[ast.Constant(value=str() as text)]) if function_name(node) == "Q":
                return ["column", text]
        return None

    functions = {
        "I": (1, lambda tree: tree),
        "center": (1, lambda tree: _standardised("center", tree, columns)),
        "scale": (1, lambda tree: _standardised("scale", tree, columns)),
    }
    grammar = Grammar("formula", lambda name: ["column", quoted.get(name, name)], special, functions)
    return grammar.tree(node)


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


def _standardised(name: str, tree: Tree, columns: Columns) -> Tree:
    values = evaluate(["positive", tree], columns, f"The argument of {name}()")
    assert not isinstance(values, Labels)
    centred = ["subtract", tree, ["number", float(values.mean())]]
    return centred if name == "center" else ["divide", centred, ["number", float(values.std(ddof=1)) or 1.0]]
