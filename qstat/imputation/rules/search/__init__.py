"""Finding the rules that a table's observed rows keep beyond chance."""

from collections.abc import Iterable, Sequence

import numpy as np

from qstat.errors import InputError
from qstat.imputation.rules.checking import checked
from qstat.imputation.rules.laws import Law, columns_in, laws_of, value_of
from qstat.imputation.rules.propagation import lawful_range
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.rulebook import Known, Rulebook
from qstat.imputation.rules.search.equations import find_equations
from qstat.imputation.rules.search.groups import groups_of
from qstat.imputation.rules.search.levels import find_constants, find_cuts
from qstat.imputation.rules.search.orders import find_orders
from qstat.imputation.rules.search.sample import Sample, exceptions_allowed
from qstat.imputation.rules.search.skips import find_inapplicable, find_unreached

_LEAST_ROWS, _MOST_PREMISES = 10, 20


def find_rules(sample: Sample, declared: Sequence[Rule]) -> list[Rule]:
    """Those that add to the declared ones. What the user says of a column stands in place of any finding."""
    if sample.values.shape[1] < _LEAST_ROWS or len(sample.columns) < 2:
        return []
    findings = _Findings(sample, declared)
    with np.errstate(all="ignore"):  # A column of vast numbers overflows, and then shows no rule.
        groups = groups_of(sample)
        findings.add(find_equations(sample))
        findings.add(find_unreached(sample))
        if groups is not None:
            for find in (find_cuts, find_inapplicable, find_constants):
                findings.add(find(sample, groups))
        findings.add(find_orders(sample))
    return findings.rules[len(declared) :]


class _Findings:
    def __init__(self, sample: Sample, declared: Sequence[Rule]) -> None:
        self.sample, self.rules = sample, list(declared)
        self.spoken_for = {(rule.kind, rule.column) for rule in declared if rule.option != "bounds"}
        self.laws, applies = laws_of(declared, sample.schema) if declared else ([], {})
        self.spoken_for |= {("only_if", column) for column in applies}
        self.skipped: set[int] = set()  # One finding says where a column stays blank.

    def add(self, candidates: Iterable[Rule]) -> None:
        sample = self.sample
        for rule in candidates:
            if rule.leaves_blank and rule.column in self.skipped:
                continue
            book = Rulebook(sample.schema, [rule], sample.steps)
            try:
                (law,) = book.laws
                if rule.leaves_blank:  # It must close no cycle.
                    laws_of([*self.rules, rule], sample.schema)
            except InputError:  # Some names and labels cannot be written in an expression.
                continue
            if (rule.kind, rule.column) in self.spoken_for or not (rule.leaves_blank or self._is_new(law)):
                continue
            # Where a column stays blank, the evidence is its blanks, and the rule holds none of its values.
            read = [j for j in law.columns if j != rule.column or not rule.leaves_blank]
            if sample.n_patients(~np.isnan(sample.values[read]).any(axis=0)) < _LEAST_ROWS:
                continue
            broken = checked(book, law, sample.values, sample.errors)
            has_numbers = not sample.n_levels[list(law.columns)].all() or rule.leaves_blank
            allowed = 2 * has_numbers * exceptions_allowed(len(broken))
            if len(broken) >= _LEAST_ROWS and np.count_nonzero(broken) <= allowed:
                self.rules.append(rule)
                self.laws.append(law)
                if rule.leaves_blank:
                    self.skipped.add(rule.column)

    def _is_new(self, law: Law) -> bool:
        near = [
            each
            for each in self.laws
            if not (each.rule.leaves_blank or set(each.columns).isdisjoint(law.columns))
        ]
        for rule, _, columns, *_ in near:
            if (rule.kind == "derived" or not rule.found) and set(columns).issuperset(law.columns):
                return False
        if not near or law.rule.kind == "derived":
            return True
        if law.rule.option == "bounds":  # The least value outside a constant's group goes with that constant.
            return law.claim[2][0] == "column" or set(self.laws[-1].columns) == set(law.columns)
        return not self._follows(law, near[-_MOST_PREMISES:])

    def _follows(self, constant: Law, premises: list[Law]) -> bool:
        """Whether the other laws already give a column its one value in each level that decides it."""
        sample, column, (decider,) = self.sample, constant.rule.column, columns_in(constant.claim)
        known = np.full((len(sample.columns), max(1, sample.n_levels[decider])), np.nan)
        known[decider] = np.arange(known.shape[1])
        book = Rulebook(sample.schema, [law.rule for law in premises], sample.steps)
        if column not in book.own:
            return False
        rows = np.flatnonzero(value_of(constant.claim, known) == 0)
        return np.array_equal(*lawful_range(book, column, Known.of(known, {}), rows))
