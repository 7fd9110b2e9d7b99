"""Every option of the imputers, declared once. Checks, command-line flags and R's arguments follow from here.

The command line reads this module for `--help`, so it loads no numerical library.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from qstat.errors import InputError, check_count, unknown
from qstat.imputation.traits import TRAITS, Traits
from qstat.wording import function_name

METHODS = ("detdpp-missforest", "dpp-missforest", "detdpp-mice", "dpp-mice")
PRESETS = ("default", "paper")
EFFORTS = ("fast", "best")

# R and the command line know how to read each kind, and nothing about single options.
Kind = Literal[
    "choice",
    "count",
    "switch",
    "columns",
    "column",
    "grouping",
    "ranges",
    "codes",
    "expressions",
    "conditions",
    "lists",
    "sampler",
    "seed",
]


class Declaration(NamedTuple):
    kind: Kind
    summary: str
    r_name: str = ""  # if it is not the Python name
    flag: str | None = ""  # if it does not follow from the name; None if the command has its own way, or none
    least: int = 1  # of a count
    choices: tuple[str, ...] = ()
    python_only: str = ""  # why R does not take it


def _option(kind: Kind, summary: str, default: Any = None, **details: Any) -> Any:
    return field(default=default, metadata={"declaration": Declaration(kind, summary, **details)})


@dataclass(frozen=True)
class Options:
    """Everything that a user can choose about a fit. `qstat.impute` documents each."""

    method: str = _option(
        "choice", "detdpp-missforest by default, and dpp-mice with --m", METHODS[0], choices=METHODS
    )
    preset: str = _option("choice", "whose settings", "default", choices=PRESETS, flag=None)
    effort: str = _option("choice", "best waits longer for closer single fills", EFFORTS[0], choices=EFFORTS)
    sampler: Any = _option("sampler", "how each tree's rows are picked", flag=None)
    exclude: Iterable[Hashable] | None = _option("columns", "columns to carry through untouched")
    categorical: Iterable[Hashable] | None = _option("columns", "columns of numbers that are categories")
    na: Mapping[Any, Any] | None = _option("codes", "codes to treat as blanks", flag=None)
    bounds: Mapping[Any, Any] | None = _option(
        "ranges", "the range of fills; an end may be an expression, or left out"
    )
    derived: Mapping[Any, str] | None = _option("expressions", "columns that others give by a formula")
    only_if: Mapping[Any, Any] | None = _option(
        "conditions", "columns that apply only where a condition holds; elsewhere blank, or VALUE"
    )
    censored: Iterable[Hashable] | None = _option(
        "columns", "columns whose cells such as <0.1 become numbers"
    )
    predictors: Mapping[Any, Any] | None = _option("lists", "the only columns that a column learns from")
    by: Any = _option("columns", "columns whose groups are each filled by themselves")
    find_rules: bool = _option("switch", "keep to the rules that the observed rows show", True)
    clusters: Any = _option(
        "grouping", "the patient's id, after that of any site; found if not given", "auto"
    )
    time: Any = _option("column", "the time of each visit; found if not given")
    lookahead: bool | None = _option(
        "switch", "let later visits fill earlier ones; by default, unless --save"
    )
    add_indicator: bool = _option(
        "switch",
        "append a column that marks each column's blanks",
        False,
        flag=None,
        python_only="is.na(data) gives the marks",
    )
    n_estimators: int | None = _option("count", "trees for a column in a round", r_name="num_trees")
    max_iter: int | None = _option("count", "the most rounds over the columns", r_name="maxit")
    min_samples_leaf: int | None = _option("count", "the fewest rows in a leaf")
    n_donors: int | None = _option("count", "the nearest rows that MICE draws from")
    batch_size: int | None = _option("count", "rows in each batch that is sampled", least=2)
    max_rows: int | None = _option("count", "the most rows to learn from", least=100)
    random_state: Any = _option("seed", "makes a random method repeat", r_name="seed", flag="--seed")
    n_jobs: int | None = _option(
        "count", "threads; by default every core", r_name="threads", flag="--threads"
    )
    progress: bool = _option("switch", "show a bar during long work", True, flag=None)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Options from a user's keywords, with a clear error for one that is unknown or out of range."""
        if "m" in given:
            one, several = function_name("impute"), function_name("multiple_impute")
            raise InputError(f"{one} makes one table. For several imputations, use {several}.")
        for name in given.keys() - DECLARATIONS.keys():
            raise unknown("option", name, [*DECLARATIONS, "where"])
        return cls(**{name: _checked(name, value) for name, value in given.items()})

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **others: Any) -> Self:
        """Options from the `locals()` of a function that spells them out."""
        return cls.of(**{name: arguments[name] for name in DECLARATIONS if name in arguments}, **others)

    @property
    def family(self) -> str:
        """Either "missforest" or "mice"."""
        return self.method.split("-")[1]

    @property
    def traits(self) -> Traits:
        return TRAITS[self.family, self.preset]

    @property
    def chosen_sampler(self) -> Any:
        """The `sampler` option, or else the method's own."""
        if self.sampler is not None:
            return self.sampler
        return "deterministic" if self.method.startswith("det") else "dpp"


DECLARATIONS: dict[str, Declaration] = {each.name: each.metadata["declaration"] for each in fields(Options)}


def listed_names(given: Any) -> list[Hashable]:
    """Of an option that takes one column or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _checked(name: str, value: Any) -> Any:
    declaration = DECLARATIONS[name]
    if declaration.kind == "choice":
        if not isinstance(value, str) or value.lower() not in declaration.choices:
            raise unknown(name, value, declaration.choices)
        return value.lower()
    if declaration.kind == "count" and value is not None and (name, value) != ("n_jobs", -1):
        return check_count(name, value, declaration.least)
    # Names are read more than once, and an iterator would be empty the second time.
    return list(value) if isinstance(value, Iterator) else value
