"""The arithmetic of formulas and rules, as a tree of named operations. No text is ever run as Python."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, unknown

Tree: TypeAlias = list[Any]
"""["number", value], an operation's name and then its operands, or a leaf such as ["column", name]."""

SIGNS: dict[type, str] = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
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
    **SIGNS,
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
_OPERATIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in (*_OPERATORS.values(), *_FUNCTIONS, "logical_not", "rint", "where")
}


def calculate(tree: Tree, read: Callable[[Tree], Floats]) -> Floats:
    """`read` gives the numbers of a leaf."""
    if tree[0] == "number":
        return np.array(float(tree[1]))
    if tree[0] not in _OPERATIONS:
        return read(tree)
    # A ufunc would take a spare operand, as from a damaged file, for the array to write to.
    operation = _OPERATIONS[tree[0]]
    operands = tree[1:][: getattr(operation, "nin", 3)]
    return np.asarray(operation(*(calculate(operand, read) for operand in operands)), float)


def leaves(tree: Tree) -> Iterator[Tree]:
    """Those that read a column."""
    if tree[0] in _OPERATIONS:
        for operand in tree[1:]:
            yield from leaves(operand)
    elif tree[0] != "number":
        yield tree


def dotted_name(node: ast.AST) -> str | None:
    """Such as np.log, or R's Sepal.Length."""
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def function_name(node: ast.AST) -> str:
    called = dotted_name(node.func) if isinstance(node, ast.Call) else None
    return (called or "").removeprefix("np.").removeprefix("numpy.")


@dataclass(frozen=True)
class Grammar:
    """What one kind of expression adds to plain arithmetic."""

    noun: str  # for messages
    column: Callable[[str], Tree]
    # The tree of a node that this kind reads in its own way, and else None.
    special: Callable[[ast.expr], Tree | None]
    # Each further function's number of arguments, and its tree from theirs.
    functions: Mapping[str, tuple[int, Callable[..., Tree]]] = field(default_factory=dict)

    def tree(self, node: ast.expr) -> Tree:
        if own := self.special(node):
            return own
        if name := dotted_name(node):
            return self.column(name)
        match node:
            case ast.Constant(value=int() | float() as value):
                return ["number", float(value)]
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                type(operator) in _OPERATORS
            ):
                return [_OPERATORS[type(operator)], self.tree(left), self.tree(right)]
            case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
                return [_OPERATORS[type(unary)], self.tree(operand)]
            case ast.Call(args=operands, keywords=[]) if function_name(node):
                return self._call(function_name(node), operands)
        raise InputError(
            f"A {self.noun} cannot hold {ast.unparse(node)}. Compute it as a column, and name that column."
        )

    def _call(self, name: str, operands: list[ast.expr]) -> Tree:
        known = (*_FUNCTIONS, *self.functions)
        if name not in known:
            raise unknown(f"function in the {self.noun}:", name, known)
        needed, make = self.functions.get(name) or (getattr(np, name).nin, lambda *trees: [name, *trees])
        if len(operands) != needed:
            raise InputError(f"In a {self.noun}, {name}() takes {needed} argument(s), not {len(operands)}.")
        return make(*map(self.tree, operands))
