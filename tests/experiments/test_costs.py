import csv

import pytest

from vidspan.experiments.costs import measure_span, operations


def test_the_headline_counts_agree_with_the_papers(cli, tmp_path):
    rows = cli("reproduce", "costs", "--quick", "--out", tmp_path, "--json").json()["rows"]
    spans = {(row["model"], row["layout"]): row["span"] for row in rows}
    assert spans == {
        ("r3d50", None): 217,
        ("bagnet9", "default"): 9,
        ("bagnet9", "table1"): 7,
        ("tsn50", None): 1,
        ("tfc_tsn50", None): "video",
    }
    for row in rows:
        assert row["parameters"] / 1e6 == pytest.approx(row["paper_millions"], abs=0.08)
        if row["paper_gmac"]:
            assert row["gmac"] == pytest.approx(row["paper_gmac"], rel=0.01)
    with (tmp_path / "operations.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 6


def test_v4d_reaches_five_units():
    assert measure_span("v4d50") == 5 * 8


def test_the_layers_cost_what_table_2_says():
    *exact, temporal = operations(c_in=64, c_out=24, t=5, side=3)
    for row in exact:
        assert row["parameters"] == row["paper_parameters"]
        assert row["multiply_adds"] == row["paper_multiply_adds"]
    assert temporal["parameters"] == temporal["paper_parameters"]
    attention = 64 // 2 * 5 * 3 * 3
    assert temporal["multiply_adds"] == temporal["paper_multiply_adds"] + (5 - 1) * attention
