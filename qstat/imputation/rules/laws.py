"""Each rule as a law: a tree that is true in every lawful row.

A cell that does not apply still has a value while the chain runs. No law reads it, and it is blanked last.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.expressions import Tree, calculate, leaves
from qstat.imputation.rules.reading import Reader, as_truth
from qstat.imputation.rules.rule import Rule
from qstat.tables import Schema

ALWAYS: Tree = ["number", 1.0]


class Law(NamedTuple):
    rule: Rule
    tree: Tree
    columns: tuple[int, ...]
    claim: Tree  # the rule's own equation, order or condition, whether or not its cells apply
    unit: float  # as in `Cells`


def columns_in(tree: Tree) -> tuple[int, ...]:
    return tuple(dict.fromkeys(leaf[1] for leaf in leaves(tree)))


def value_of(tree: Tree, values: Floats) -> Floats:
    """In each row of the (columns, rows) `values`, none of whose cells in `tree` may be blank."""

    def read(leaf: Tree) -> Floats:
        return values[leaf[1]] if leaf[0] == "column" else leaf[2][values[leaf[1]].astype(np.intp) + 1]

    with np.errstate(all="ignore"):
        return np.broadcast_to(calculate(tree, read), values.shape[1:])


@contextmanager
def naming(rule: Rule, schema: Schema) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        spelled = rule.spelled(schema.modelled[rule.column].name)
        raise InputError(f"The rule {spelled[:300]} is refused. {error}") from None


def laws_of(rules: Sequence[Rule], schema: Schema) -> tuple[list[Law], dict[int, Tree]]:
    """A law for each rule, and the condition under which each column applies, if it has one."""
    reader, claims = Reader(schema), []
    for rule in rules:
        with naming(rule, schema):
            claims.append(_claim(rule, reader))
        for leaf in leaves(claims[-1]) if rule.found else ():
            if leaf[0] == "lookup":  # The table says nothing of a level that it lacks.
                leaf[2][0] = np.nan
    applies = _conditions(rules, claims, schema)
    laws = []
    for rule, claim in zip(rules, claims, strict=True):
        if rule.leaves_blank:
            tree = _implies(["observed", rule.column], applies.get(rule.column, ALWAYS))
        elif rule.otherwise is not None:
            with naming(rule, schema):
                tree = ["logical_or", _holds(claim, applies), reader.equation(rule.column, rule.otherwise)]
            tree = _implies(applies.get(rule.column, ALWAYS), tree)
        else:
            tree = _implies(_defined(claim, applies), claim)
            if rule.kind == "derived" and not rule.found and rule.column in applies:
                tree = _all([_implies(["observed", rule.column], applies[rule.column]), tree])
        columns = columns_in(tree)
        ends = (abs(end) for j in columns for end in (schema.modelled[j].low, schema.modelled[j].high))
        laws.append(
            Law(rule, tree, columns, claim, max((end for end in ends if 0 < end < np.inf), default=1.0))
        )
    return laws, applies


def _claim(rule: Rule, reader: Reader) -> Tree:
    if rule.kind == "derived":
        return reader.equation(rule.column, rule.expression)
    tree = reader.tree(rule.expression)
    if rule.kind == "only_if":
        return (
            as_truth(tree)
            if columns_in(tree)
            else ["number", float(value_of(tree, np.empty((0, 1)))[0] != 0)]
        )
    if reader.columns[rule.column].levels:
        raise InputError("A category has no bounds.")
    return ["greater_equal" if rule.kind == "low" else "less_equal", ["column", rule.column], tree]


def _conditions(rules: Sequence[Rule], claims: list[Tree], schema: Schema) -> dict[int, Tree]:
    """A column applies where its condition holds, and a derived one only where its inputs apply too."""
    sources: dict[int, list[tuple[Rule, Tree]]] = {}
    for rule, claim in zip(rules, claims, strict=True):
        if rule.leaves_blank or (rule.kind == "derived" and not rule.found):
            sources.setdefault(rule.column, []).append((rule, claim[-1] if rule.kind == "derived" else claim))
    needs = {column: [j for _, tree in own for j in columns_in(tree)] for column, own in sources.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " needs ".join(repr(schema.modelled[column].name) for column in reversed(error.args[1]))
        raise InputError(f"The rules form a cycle: {cycle}. Drop one of them.") from None
    applies: dict[int, Tree] = {}
    for column in order:
        parts = [
            _holds(tree, applies) if rule.leaves_blank else _defined(tree, applies)
            for rule, tree in sources.get(column, ())
        ]
        if (condition := _all(parts)) is not ALWAYS:
            applies[column] = condition
    return applies


def _all(trees: list[Tree]) -> Tree:
    needed = [tree for tree in trees if tree[:2] != ALWAYS]
    return reduce(lambda a, b: ["logical_and", a, b], needed) if needed else ALWAYS


def _implies(condition: Tree, tree: Tree) -> Tree:
    return tree if condition is ALWAYS else ["logical_or", ["logical_not", condition], tree]


def _holds(condition: Tree, applies: dict[int, Tree]) -> Tree:
    """A question about a cell that does not apply is answered no."""
    if condition[0] in ("logical_and", "logical_or"):
        return [condition[0], *(_holds(operand, applies) for operand in condition[1:])]
    return _all([condition, _defined(condition, applies)])


def _defined(tree: Tree, applies: dict[int, Tree]) -> Tree:
    """Whether the cells that `tree` needs all apply."""
    if not applies.keys() & columns_in(tree):
        return ALWAYS
    if tree[0] in ("column", "lookup"):
        return applies[tree[1]]
    parts = [_defined(operand, applies) for operand in tree[1:]]
    return _all([parts[0], ["where", tree[1], *parts[1:]]] if tree[0] == "where" else parts)
