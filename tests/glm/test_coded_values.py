import numpy as np
import pandas as pd
import pytest

from qstat import QGLM
from qstat.errors import InputError, QstatWarning

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"weight": RNG.integers(55, 105, 200), "race": RNG.integers(1, 6, 200)})
TABLE["y"] = RNG.poisson(TABLE["weight"] / 20)


def fit(formula, table):
    return QGLM.from_formula(formula, table, family="poisson", learn_link=False)


@pytest.mark.parametrize(
    "spelt", [lambda w: f"{w} kg", lambda w: f"{w}%", lambda w: f"0{w}" if w == 72 else str(w)]
)
def test_numbers_held_as_text_give_the_fit_on_plain_numbers(spelt):
    typed = TABLE.assign(weight=TABLE["weight"].map(spelt))
    np.testing.assert_allclose(
        fit("y ~ weight", typed).predict(typed), fit("y ~ weight", TABLE).predict(TABLE)
    )


def test_new_rows_in_another_unit_are_refused():
    model = fit("y ~ weight", TABLE.assign(weight=TABLE["weight"].map("{} kg".format)))
    with pytest.raises(InputError, match="in 'kg', but row 1 has '170 lb'"):
        model.predict(pd.DataFrame({"weight": ["170 lb"]}))


@pytest.mark.parametrize("name", ["weight", "y"])
@pytest.mark.parametrize("formula", ["y ~ weight", "y ~ log(weight)"])
def test_a_sentinel_is_refused_unless_it_is_called_real(name, formula):
    coded = TABLE.assign(**{name: TABLE[name].mask(TABLE.index % 20 == 3, 999)})
    with pytest.raises(InputError, match=rf"'{name}' has 999 .* row 4 \(10 in all\)"):
        fit(formula, coded)
    assert np.isfinite(fit("I(y) ~ I(weight)", coded).predict(coded)).all()


def test_a_declared_code_is_refused():
    table = TABLE.copy()
    table.attrs["missing_codes"] = {"weight": [int(TABLE["weight"][0])]}
    with pytest.raises(InputError, match=r"'weight' has .* row 1 "):
        fit("y ~ weight", table)


def test_codes_fitted_as_a_number_are_named():
    with pytest.warns(QstatWarning, match="'race' is named like codes"):
        fit("y ~ race", TABLE)
