"""Each comparison that TFCNet draws from its Tables 3a to 3d, judged on a stand-in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from vidspan.experiments.benchmarks.tfcnet import CATER
from vidspan.experiments.report import Row, Table
from vidspan.experiments.snitch_runs import TEST_CLIPS, Case, Trial, as_trained
from vidspan.experiments.verdicts import judge
from vidspan.models.papers.blocks import UNIT_FRAMES

LENGTHS = (8, 16, 32)
BACKBONES = ("tsn50", "v3d50", "v3d_dw18", "v3d_dw50")
V4D = as_trained(Trial("v4d50", "hybrid", 4 * UNIT_FRAMES))
DENSE_V4D = Case(V4D.trial, TEST_CLIPS * UNIT_FRAMES)
_PAPER_FRAMES = 32


def comparisons(
    scores: Mapping[Case, Row], usual: int, *, seeds: int, videos: int, hidden: int
) -> Table:
    """Those whose rows were run. `usual` frames stand for the paper's 32, except in Table 3c."""
    rows = []
    for (table, *pair), (_, *papers) in zip(_claims(usual), _claims(_PAPER_FRAMES), strict=True):
        if not scores.keys() >= set(pair):
            continue
        paper = round(_paper_top1(papers[0]) - _paper_top1(papers[1]), 3)
        row, other = (scores[case] for case in pair)
        unseen = judge(row, other, "top1_hidden", seeds=seeds, videos=hidden, paper=paper)
        rows.append(
            {"table": table, "model": str(pair[0]), "against": str(pair[1]), "paper_gain": paper}
            | judge(row, other, "top1", seeds=seeds, videos=videos, paper=paper)
            | {f"{name}_hidden": value for name, value in unseen.items()}
        )
    return Table("comparisons", "The paper's comparisons on the stand-in: gains in top-1", rows)


def _claims(usual: int) -> Iterator[tuple[str, Case, Case]]:
    def video(model: str, frames: int = usual) -> Case:
        return as_trained(Trial(model, "video", frames))

    def clip(model: str) -> Case:
        return as_trained(Trial(model, "clip", usual))

    yield from (("3a", video(f"tfc_{model}"), video(model)) for model in BACKBONES)
    yield from (("3b", video(model), clip(model)) for model in ("v3d50", "tfc_v3d50"))
    yield "3b", clip("tfc_v3d50"), clip("v3d50")
    yield "3b", video("v3d50"), DENSE_V4D
    yield "3b", V4D, clip("v3d50")
    yield "3b", DENSE_V4D, V4D
    yield from (("3c", video("tfc_v3d50", each), video("v3d50", each)) for each in LENGTHS)
    for model in "v3d50", "tfc_v3d50":
        yield from (("3c", video(model, each), video(model, each // 2)) for each in LENGTHS[1:])
    for model in "se_v3d50", "nl_v3d50":
        yield "3d", video(model), video("v3d50")
        yield "3d", video("tfc_v3d50"), video(model)


def _paper_top1(case: Case) -> float:
    for row in CATER.cases:
        model, sampling, frames = (row.recipe[name] for name in ("model", "sampler", "frames"))
        if sampling == "hybrid":
            frames *= max(row.recipe["units"], row.protocol.clips)
        if (model, sampling, frames) == (*case.trial[:2], case.frames):
            return row.paper["top1"]
    raise KeyError(case)
