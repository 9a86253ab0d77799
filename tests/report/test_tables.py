import csv

import numpy as np
import pandas as pd
import pytest

from ppl_cf.digits import number
from ppl_cf.report.tables import write_csv


@pytest.mark.parametrize("label", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1"])
def test_a_formula_stays_text_in_a_cell_a_header_and_the_index(tmp_path, label):
    table = pd.DataFrame({label: pd.Categorical([label]), "x": [-1.5]}, pd.Index([label], name="event"))
    write_csv(table, tmp_path / "t.csv")
    with open(tmp_path / "t.csv", newline="", encoding="utf-8-sig") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert rows == [["event", f"'{label}", "x"], [f"'{label}", f"'{label}", -1.5]]


def test_numbers_and_plain_labels_read_back_unchanged(tmp_path):
    names = ["a,b", 'say "x"', "b\N{LATIN SMALL LETTER E WITH ACUTE}ta;=1"]
    table = pd.DataFrame({"name": names, "x": [-0.123456789012, np.nan, -np.inf], "id": [-1, 2**62 + 1, 0], "ok": True})
    write_csv(table, tmp_path / "t.csv")
    read = pd.read_csv(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read, table, check_exact=True)


def test_a_named_index_of_numbers_is_kept(tmp_path):
    write_csv(pd.DataFrame({"elpd": [-2.0]}, pd.Index([3], name="states")), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == '"states","elpd"\n3,-2.0\n'


def test_numbers_are_written_for_people():
    assert [number(value) for value in (12345.6, 999.7, 0.012345, -0.0)] == ["12,346", "1,000", "0.0123", "0"]
    assert number(10.35 + 2e-15) == number(10.35 - 2e-15)
