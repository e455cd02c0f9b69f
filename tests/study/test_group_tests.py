import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import mixedlm, ols
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

import vidspan
from vidspan.study.anova import compare


def study(*recordings):
    """Each is its columns, with `seconds` of grooming in two bouts that begin at `onset`."""
    rows = []
    for number, recording in enumerate(recordings):
        facts = {"video": f"{number}.mp4", **recording}
        half, onset = facts.pop("seconds") / 2, facts.pop("onset", 1)
        rows.append(facts | {"start": 0, "end": 100, "label": "[scored]"})
        for start in [onset, onset + half + 1] if half else []:
            rows.append(facts | {"start": start, "end": start + half, "label": "groom"})
    return pd.DataFrame(rows)


def between(**groups):
    return [
        {"subject": f"{name}{number}", "treatment": name, "seconds": seconds}
        for name, values in groups.items()
        for number, seconds in enumerate(values)
    ]


def within(values):
    return [
        {"subject": f"m{animal}", "day": f"d{day}", "seconds": seconds}
        for (animal, day), seconds in np.ndenumerate(values)
        if not np.isnan(seconds)
    ]


def rows_of(labels, by="treatment", measure="total_seconds", **options):
    rows = vidspan.summarize(labels, by=by, tests=True, **options).tests.rows
    return [row for row in rows if row["measure"] == measure]


def assert_equals(row, test, effect):
    expected = effect, *test.confidence_interval(), test.pvalue, test.df
    assert [row[name] for name in ("effect", "low", "high", "p", "df2")] == pytest.approx(expected)


A, B, C = [10, 14, 9, 16], [20, 31, 18, 40, 27], [12, 22, 15]
DAYS = np.array([[10, 14, 19], [30, 31, 45], [20, 26, 24], [5, 12, 20], [16, 17, 30]], float)


@pytest.mark.parametrize("options", [{}, {"bin_seconds": 7}, {"by": ["subject", "treatment"]}])
def test_two_groups_equal_welch_s_test_whatever_the_rows(options):
    (row,) = rows_of(study(*between(a=A, b=B)), **options)
    assert (row["test"], row["n"], row["comparison"]) == ("Welch's t-test", 9, "b − a")
    assert_equals(row, stats.ttest_ind(B, A, equal_var=False), np.mean(B) - np.mean(A))


@pytest.mark.parametrize(("column", "animal"), [("Mouse", ()), ("group", ()), ("fish", "fish")])
def test_an_animal_s_videos_count_once(column, animal):
    labels = study(*between(a=A, b=B) * 2).rename(columns={"subject": column})
    (row,) = rows_of(labels, animal=animal)
    expected = stats.ttest_ind(np.multiply(B, 2), np.multiply(A, 2), equal_var=False)
    assert_equals(row, expected, 2 * (np.mean(B) - np.mean(A)))


def test_animals_that_are_numbered_within_their_groups_can_be_told_apart():
    labels = study(*(row | {"subject": row["subject"][1:]} for row in between(a=A, b=B)))
    assert "--animal treatment" in vidspan.summarize(labels, by="treatment", tests=True).warnings[0]
    (row,) = rows_of(labels, animal=["subject", "treatment"])
    assert_equals(row, stats.ttest_ind(B, A, equal_var=False), np.mean(B) - np.mean(A))


def test_each_track_of_a_video_is_an_animal():
    rows = [r | {"video": f"{n // 2}.mp4", "track": n % 2} for n, r in enumerate(between(a=A, b=B))]
    (row,) = rows_of(study(*rows).drop(columns="subject"))
    assert_equals(row, stats.ttest_ind(B, A, equal_var=False), np.mean(B) - np.mean(A))


def test_a_failed_recording_is_no_zero_in_its_animal_s_sum_or_in_its_group(cli, tmp_path):
    study(*between(a=A, b=B), *between(a=A[:3], b=B)).to_csv(tmp_path / "found.csv", index=False)
    with (tmp_path / "found.csv").open("a") as file:
        file.write("x.mp4,a3,a,,,[failed]\ny.mp4,a9,a,,,[failed]\n")
    result = cli(
        "summarize", tmp_path / "found.csv", "--by", "treatment", "--tests", tmp_path / "t.csv"
    )
    assert (result.status, "y.mp4" in result.err) == (1, True)
    row = pd.read_csv(tmp_path / "t.csv").set_index("measure").loc["total_seconds"]
    assert_equals(row, stats.ttest_ind(B, A, equal_var=False), np.mean(B) - np.mean(A))
    assert "mean per recording" in row["note"]


def test_three_groups_equal_welch_s_anova_and_p_is_adjusted_over_the_table():
    table = vidspan.summarize(study(*between(a=A, b=B, c=C)), by="treatment", tests=True).tests
    table = table.to_pandas().set_index("measure")
    row, expected = table.loc["total_seconds"], anova_oneway([A, B, C], use_var="unequal")
    assert [row.p, row.f, row.df2] == pytest.approx([expected.pvalue, expected[0], expected.df[1]])
    interval = stats.ttest_ind(B, A, equal_var=False).confidence_interval(1 - 0.05 / 3)
    assert (row.comparison, (row.low, row.high)) == ("b − a", pytest.approx(interval))
    assert table.loc["count", "note"] == "The animals do not vary."
    tested = table.dropna(subset="p")
    assert [*tested.p_adjusted] == pytest.approx(multipletests(tested.p, method="holm")[1])


def test_a_group_that_never_does_it_is_still_tested():
    (row,) = rows_of(study(*between(a=[0, 0, 0], b=B, c=C)))
    assert (row["test"], row["p"] < 0.05, row["comparison"]) == ("one-way ANOVA", True, "b − a")


def test_a_latency_that_never_came_is_the_longest_and_has_no_mean_bout():
    onsets = [3, 9, 5, 8, 20, 100, 100, 40]
    rows = between(a=A, b=[20, 0, 0, 10])
    labels = study(*(row | {"onset": onset} for row, onset in zip(rows, onsets, strict=True)))
    (row,) = rows_of(labels, measure="latency_seconds")
    assert_equals(row, stats.ttest_ind(onsets[4:], onsets[:4], equal_var=False), 65 - 6.25)
    assert rows_of(labels, measure="mean_seconds")[0]["n_by_group"] == "a: 4; b: 2"
    (axes,) = vidspan.summarize(labels, by="treatment").plot("latency_seconds").axes
    assert [bar.get_height() for bar in axes.patches] == [6.25, 65]


def test_two_conditions_equal_the_paired_test_of_the_animals_that_have_both():
    values = np.vstack([DAYS[:, :2], [50, np.nan]])
    (row,) = rows_of(study(*within(values)), "day")
    assert (row["test"], row["n"]) == ("paired t-test", 5)
    assert_equals(row, stats.ttest_rel(DAYS[:, 1], DAYS[:, 0]), 3.8)


def test_three_conditions_equal_the_corrected_repeated_measures_anova():
    (row,) = rows_of(study(*within(DAYS)), "day")
    table = AnovaRM(pd.DataFrame(within(DAYS)), "seconds", "subject", ["day"]).fit().anova_table
    roots = np.linalg.eigvalsh(np.cov((DAYS - DAYS.mean(axis=1, keepdims=True)).T))
    epsilon = roots.sum() ** 2 / (2 * np.sum(roots**2))
    f, above, below = table.iloc[0, :3]
    assert row["p"] == pytest.approx(stats.f.sf(f, epsilon * above, epsilon * below))


def test_treatment_by_day_equals_welch_s_tests_of_the_means_and_of_the_changes():
    rows = [row | {"treatment": "ab"[row["subject"] > "m1"]} for row in within(DAYS[:, :2])]
    treatment, _, both = rows_of(study(*rows), ["treatment", "day"])
    assert (both["term"], both["test"]) == ("treatment × day", "mixed ANOVA")
    for row, scores in (treatment, DAYS[:, :2].mean(axis=1)), (both, DAYS[:, 1] - DAYS[:, 0]):
        expected = stats.ttest_ind(scores[2:], scores[:2], equal_var=False)
        assert_equals(row, expected, scores[2:].mean() - scores[:2].mean())


def test_two_factors_between_animals_have_the_f_of_a_balanced_anova():
    rows = between(a=A, b=B[:4], c=[*C, 30])
    rows = [row | {"sex": "fm"[number % 2]} for number, row in enumerate(rows)]
    expected = anova_lm(ols("seconds ~ treatment * sex", pd.DataFrame(rows)).fit())
    found = rows_of(study(*rows), ["treatment", "sex"])
    assert [row["f"] for row in found] == pytest.approx([*expected.F[:3]])


def test_where_most_animals_lack_a_condition_a_mixed_model_uses_them_all():
    values = np.vstack([DAYS[:, :2], [[40, np.nan], [8, np.nan], [22, np.nan]]])
    values = np.vstack([values, [[np.nan, 35], [np.nan, 15], [np.nan, 28]]])
    (row,) = rows_of(study(*within(values)), "day")
    fit = mixedlm("seconds ~ day", pd.DataFrame(within(values)), groups="subject").fit()
    assert (row["test"], row["n"]) == ("linear mixed model", 11)
    p = 2 * stats.t.sf(abs(fit.tvalues.iloc[1]), 4)
    assert [row["effect"], row["p"]] == pytest.approx([fit.params.iloc[1], p], rel=0.02)


def test_without_an_effect_few_tests_are_significant_though_variances_differ():
    random, hits = np.random.default_rng(0), []
    for _ in range(150):
        values = np.full((12, 2, 3), np.nan)
        values[:4, 0] = 4 * random.normal(size=(4, 3)).cumsum(axis=1)
        values[4:, 1] = random.normal(size=(8, 3)).cumsum(axis=1)
        results = compare(values.reshape(12, 6), ["ab", "xyz"], [False, True])
        hits += [result["p"] < 0.05 for _, result in results]
    assert 0.01 < np.mean(hits) < 0.08


TWO = study(*between(a=A, b=B))


@pytest.mark.parametrize(
    ("labels", "by", "message"),
    [
        (TWO, "subject", "as in --by treatment"),
        (study(*between(a=A)), "treatment", "the same treatment"),
        (study(*between(a=A, b=[3]), *between(b=[4])), "treatment", "but b has 1"),
        (TWO.assign(cage=TWO.treatment), ["treatment", "cage"], "a, b has 0"),
        (pd.concat([TWO.assign(rater="x"), TWO.assign(rater="y")]), "treatment", "--rater NAME"),
        (TWO.assign(modifiers=["", "x", "y"] * 9), "modifiers", "from bout to bout"),
        (study(*between(a=[4, 4], b=[6, 6])), "treatment", "do not vary"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(tmp_path, labels, by, message):
    with pytest.raises(vidspan.InputError, match=message):
        vidspan.summarize(labels, tmp_path / "out.csv", by=by, tests=tmp_path / "tests.csv")
    assert not [*tmp_path.glob("*.csv")]


def test_the_plot_has_the_adjusted_p_and_its_bars_lead_to_their_bouts(tmp_path):
    result = vidspan.summarize(TWO, by="treatment", tests=True, plot=tmp_path / "plot.svg")
    p = next(row["p_adjusted"] for row in result.tests.rows if row["measure"] == "share")
    assert f"p = {p:.3f}" in [text.get_text() for text in result.plot().axes[0].texts]
    assert result.bars()["bar-0-1"] == ("groom", "b")
    assert 'id="bar-0-1"' in (tmp_path / "plot.svg").read_text()
    bouts = [bout for bout in result.bouts() if bout["group"] == "b"]
    assert sum(bout["end"] - bout["start"] for bout in bouts) == sum(B)


def test_a_class_that_one_of_several_files_lacks_is_never_tested_without_those_zeros(cli, tmp_path):
    (folder := tmp_path / "labels").mkdir()
    for name, rows in ("one", between(a=[0, 0])), ("two", between(b=B, c=C)):
        table = study(*rows)
        table.assign(video=name + table.video).to_csv(folder / f"{name}.csv", index=False)
    flags = "--by", "treatment", "--tests", tmp_path / "tests.csv", "--json"
    result = cli("summarize", *sorted(folder.glob("*.csv")), *flags)
    assert (result.status, "Some files lack this class" in result.err) == (2, True)
    assert cli("summarize", folder, *flags).json()["tests"][0]["n"] == 10


def test_groups_that_do_not_vary_have_their_effect_but_no_p():
    labels = study(*(r | {"onset": n} for n, r in enumerate(between(a=[4, 4], b=[6, 6]))))
    (row,) = rows_of(labels)
    assert (row["effect"], row["low"], row["p"]) == (2, None, None)


def test_a_small_p_is_not_shown_as_zero(cli, tmp_path):
    study(*between(a=A, b=np.add(A, 60))).to_csv(tmp_path / "l.csv", index=False)
    done = cli("summarize", tmp_path / "l.csv", "--by", "treatment", "--tests", tmp_path / "t.csv")
    assert f"{stats.ttest_ind(A, np.add(A, 60)).pvalue:.3g}" in done.out
