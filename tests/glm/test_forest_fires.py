import pytest

from qstat.datasets.glm import forest_fires
from qstat.errors import InputError

FIRES = """X,Y,month,day,FFMC,DMC,DC,ISI,temp,RH,wind,rain,area
1,2,feb,sun,80.5,20,90,5,8.5,50,6,0,0
3,4,nov,mon,91,35,600,7,18,30,1,0.2,2.5
"""


@pytest.mark.parametrize("text", [FIRES, FIRES.upper(), FIRES.replace(",", ";").replace(".", ",")])
def test_months_and_days_become_numbers(text, tmp_path):
    (tmp_path / "fires.csv").write_text(text)
    table = forest_fires(tmp_path / "fires.csv")
    assert table[["month", "day", "area"]].to_numpy().tolist() == [[2, 7, 0], [11, 1, 2.5]]


@pytest.mark.parametrize(
    ("old", "new", "message"), [("area", "size", "no column area"), ("nov", "winter", "row 2 has 'winter'")]
)
def test_another_table_is_refused(old, new, message, tmp_path):
    (tmp_path / "fires.csv").write_text(FIRES.replace(old, new))
    with pytest.raises(InputError, match=message):
        forest_fires(tmp_path / "fires.csv")
