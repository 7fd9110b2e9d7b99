"""From a formula to a design. formulaic parses the terms and picks their coding, but evaluates nothing."""

import ast
import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from qstat.errors import InputError, check_count, unknown
from qstat.glm.columns import Columns
from qstat.glm.design import Design
from qstat.glm.expressions import Tree, build_tree, function_name
from qstat.glm.factors import Factor
from qstat.tables.column import spell

_STAND_IN = re.compile(r"_quoted_\d+_")
_TOKENS = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|\^|(?<![\w.])\.(?![\w.])""")

_REMOVED = re.compile(r"-\s*([^\W\d][\w.]*)(?![\w.]|\s*\()")


def parse_formula(text: str, columns: Columns, set_aside: Collection[str]) -> tuple[Design, bool]:
    """The design, and whether it has an intercept. A dot leaves out the columns in `set_aside`."""
    if not isinstance(text, str) or "~" not in text:
        raise InputError(f"A formula is text of the form 'outcome ~ a + b', not {text!r}.")
    reader = _Reader(columns)
    left, right = reader.sides(text)
    if len(left) != 1 or len(left[0]) != 1:
        raise InputError(f"The formula {text!r} needs one outcome on the left of ~.")
    outcome = Factor(reader.spelled(left[0][0].expr), reader.tree(reader.node(left[0][0])))
    if reader.has_dot:
        offsets = [reader.factor(term[0]).tree for term in right if reader.is_offset(term)]
        used = {*set_aside, *(name for tree in (outcome.tree, *offsets) for name in _columns_in(tree))}
        _, right = reader.sides(text, [name for name in columns.names if name not in used])

    if any(part.expr == left[0][0].expr for term in right for part in term):
        raise InputError(f"The outcome {outcome.name} is on both sides of the formula.")
    # A misspelt name after a minus would remove nothing, and leave its column in the model.
    for name in _REMOVED.findall(_TOKENS.sub(_hide_quoted, text)):
        if reader.quoted.get(name, name) not in columns.names:
            raise columns.absent(name)

    intercept = any(term[0].expr == "1" for term in right)
    terms = [term for term in right if term[0].expr != "1" and not reader.is_offset(term)]
    parts = list(dict.fromkeys(part for term in terms for part in term))
    factors = [reader.factor(part) for part in parts]
    coding = _coding([[parts.index(part) for part in term] for term in terms], factors, intercept)
    blocks, owners = [block for block, _ in coding], [term for _, term in coding]
    offset_factors = [reader.factor(term[0]) for term in right if reader.is_offset(term)]
    return Design(factors, blocks, owners, offset_factors, outcome), intercept


def _hide_quoted(token: re.Match[str]) -> str:
    return "()" if token[0][0] in "`'\"" else token[0]


def _columns_in(tree: Tree) -> Iterator[str]:
    if tree[0] in ("column", "is"):
        yield tree[1]
    elif tree[0] != "number":
        for operand in tree[1:]:
            yield from _columns_in(operand)


def _coding(
    terms: list[list[int]], factors: list[Factor], intercept: bool
) -> list[tuple[list[tuple[int, bool]], list[int]]]:
    """Each block with its term. formulaic says which factors drop a level, on a made-up table of their kinds."""
    if all(len(term) == 1 for term in terms) and (intercept or not terms):  # The usual case needs no asking.
        return [([(i, factors[i].kind == "category")], [i]) for (i,) in terms]
    made_up = pd.DataFrame(
        {
            f"f{i}": pd.Categorical([0, 1]) if f.kind == "category" else [0.0, 1.0]
            for i, f in enumerate(factors)
        }
    )
    text = " + ".join([str(int(intercept)), *(":".join(f"f{i}" for i in term) for term in terms)])
    spec: Any = Formula(text).get_model_matrix(made_up).model_spec
    return [
        (
            [(int(part.factor.expr[1:]), part.reduced) for part in block.factors],
            [int(part.expr[1:]) for part in term.term.factors],
        )
        for term in spec.structure
        for block in term.scoped_terms
        if block.factors
    ]


class _Reader:
    """Names in backticks go to the parser as stand-ins, so that any character can be in one."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        # Python's parser respells some letters, such as the µ of µg.
        self.quoted = {normalize("NFKC", name): name for name in columns.names} | {
            name: name for name in columns.names
        }
        self.has_dot = False

    def _stand_in(self, name: str) -> str:
        if name not in self.columns.names:
            raise self.columns.absent(name)
        # A plain name stays itself, so that `. - a` finds the a that the dot stands for.
        if all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")):
            return name
        stand_in = f"_quoted_{self.columns.names.index(name)}_"
        self.quoted[stand_in] = name
        return stand_in

    def spelled(self, expression: str) -> str:
        if expression in self.quoted:
            return self.quoted[expression]
        return _STAND_IN.sub(lambda found: f"`{self.quoted.get(found[0], found[0])}`", expression)

    def sides(self, text: str, dot: Collection[str] = ()) -> tuple[list[Any], list[Any]]:
        """Each side as a list of terms, and each term as a list of formulaic's factors."""

        def substitute(found: re.Match[str]) -> str:
            token = found[0]
            if token == ".":
                self.has_dot = True
                return f"({' + '.join(map(self._stand_in, dot)) or '1'})"
            return "**" if token == "^" else self._stand_in(token[1:-1]) if token[0] == "`" else token

        try:
            parsed: Any = Formula(_TOKENS.sub(substitute, text))
            sides = parsed.lhs, parsed.rhs
        except (FormulaicError, SyntaxError, AttributeError) as error:
            cause = self.spelled(str(error).splitlines()[0])
            raise InputError(
                f"Cannot read the formula {text!r}: {cause} Put a name with spaces or signs in `backticks`."
            ) from error
        if not all(isinstance(side, SimpleFormula) for side in sides):
            raise InputError(f"The formula {text!r} has several parts, and a GLM takes one.")
        left, right = ([list(term.factors) for term in side] for side in sides)
        return left, right

    def node(self, part: Any) -> ast.expr:
        if part.eval_method.value == "literal":
            raise InputError(
                f"{part.expr} cannot be a term. Put arithmetic inside I(), and odd names in `backticks`."
            )
        if part.eval_method.value == "lookup":
            return ast.Name(part.expr)
        return ast.parse(part.expr, mode="eval").body

    def tree(self, node: ast.expr) -> Tree:
        return build_tree(node, self.columns, self.quoted)

    def is_offset(self, term: list[Any]) -> bool:
        found = any(part.expr.startswith("offset(") for part in term)
        if found and len(term) > 1:
            raise InputError("offset() cannot be part of an interaction.")
        return found

    def factor(self, part: Any) -> Factor:
        name, node = self.spelled(part.expr), self.node(part)
        special = _SPECIAL.get(function_name(node))
        if special is None or not isinstance(node, ast.Call) or not node.args:
            return Factor.infer(name, self.tree(node), self.columns)
        factor = Factor(name, self.tree(node.args[0]))
        try:
            settings = {str(option.arg): _literal(option.value) for option in node.keywords}
            return special(factor, self.columns, *map(_literal, node.args[1:]), **settings)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read {name}. The forms are C(x), C(x, Treatment('level')), poly(x, 2), "
                "bs(x, df=5, degree=3) and offset(x)."
            ) from error


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and function_name(node) in ("Treatment", "contr.treatment"):
        (node,) = (*node.args, *(option.value for option in node.keywords))
    return ast.literal_eval(node)


def _category(factor: Factor, columns: Columns, reference: Any = None) -> Factor:
    factor = Factor.infer(factor.name, factor.tree, columns, categorical=True)
    if reference is not None and spell(reference) not in factor.levels:
        raise unknown(f"level in {factor.name}:", reference, factor.levels)
    first = [] if reference is None else [spell(reference)]
    return replace(factor, levels=list(dict.fromkeys([*first, *factor.levels])))


def _distinct_enough(factor: Factor, columns: Columns, width: int) -> np.ndarray:
    values = factor.numbers(columns)
    if len(np.unique(values)) <= width:
        raise InputError(f"{factor.name} needs more than {width} distinct values.")
    return values


def _poly(factor: Factor, columns: Columns, degree: int = 1) -> Factor:
    """R's orthonormal polynomials."""
    values = _distinct_enough(factor, columns, check_count("The degree of poly()", degree))
    center, scale = values.mean(), values.std()
    triangle = np.linalg.qr(np.vander((values - center) / scale, degree + 1, increasing=True), mode="r")
    mix = (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]
    return replace(
        factor, kind="poly", constants={"width": degree, "center": center, "scale": scale, "mix": mix}
    )


def _spline(factor: Factor, columns: Columns, df: int | None = None, degree: int = 3) -> Factor:
    """R's B-splines, with knots at quantiles."""
    check_count("The degree of bs()", degree)
    width = check_count("The df of bs()", degree if df is None else df, least=degree)
    values = _distinct_enough(factor, columns, width)
    quantiles = np.unique(np.quantile(values, np.linspace(0, 1, width - degree + 2)))
    constants = {
        "width": len(quantiles) + degree - 2,
        "degree": degree,
        "knots": np.pad(quantiles, degree, "edge"),
    }
    return replace(factor, kind="spline", constants=constants)


_SPECIAL: dict[str, Any] = {
    "C": _category,
    "factor": _category,
    "poly": _poly,
    "bs": _spline,
    "offset": lambda factor, _: factor,
}
