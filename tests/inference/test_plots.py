import numpy as np
import statsmodels.formula.api as smf

import qstat
from qstat.datasets.clinic import clinic


def test_plots_draw_the_chains_and_the_estimates():
    imputations = qstat.multiple_impute(clinic(80), m=3, random_state=0)
    drawn = [line.get_ydata() for line in imputations.plot_trace(["bmi"]).axes[0].lines]
    np.testing.assert_array_equal(np.ravel(drawn), imputations.trace.query("column == 'bmi'")["fill_mean"])
    result = qstat.tipping_point(
        imputations, lambda t: smf.ols("hba1c ~ bmi", t).fit(), column="bmi", term="bmi", shifts=[-20, 20]
    )
    np.testing.assert_array_equal(result.plot().axes[0].lines[0].get_ydata(), result.table["estimate"])
