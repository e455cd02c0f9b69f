import pytest
import torch

from vidspan.models.zoo import create_model
from vidspan.workflows import timing
from vidspan.workflows.timing import meters
from vidspan.workflows.timing.baseline import Baseline
from vidspan.workflows.timing.works import WORKS, Work


@pytest.mark.parametrize("work", WORKS[:3], ids=lambda work: work.name)
@torch.no_grad()
def test_the_baseline_is_the_same_network(work, randomised):
    torch.manual_seed(0)
    net = randomised(create_model(work.model, 3, width=0.0625, **work.options))
    clip = torch.randn(2, 3, 32, 16, 16)
    torch.testing.assert_close(Baseline(net)(clip), net(clip), rtol=1e-3, atol=1e-3)


def test_every_row_is_timed_or_said_to_be_skipped(cli, monkeypatch):
    narrow = {"width": 0.0625}
    works = Work("tfc_v3d_dw18", 32, 16, options=narrow), Work("bagnet9", 16, 16, 2, narrow)
    monkeypatch.setattr(timing, "WORKS", works)
    monkeypatch.setattr(Work, "flops", lambda _: 10**6)
    monkeypatch.setitem(meters._SIDE, "cpu", 64)
    found = cli("benchmark", "--rounds", 2, "--device", "cpu", "--json").json()
    names = [f"{work.name}-{precision}" for work in works for precision in work.precisions]
    assert sorted([row["name"] for row in found["rows"]] + [*found["skipped"]]) == sorted(names)
    assert all(0 < row["low"] <= row["ratio"] <= row["high"] for row in found["rows"])
    assert found["tfc_cost"] > -1

    shown = cli("benchmark", "--rounds", 1, "--only", "bagnet9-training-float32").out
    assert "bagnet9-training-float32" in shown and "dw18" not in shown
    assert "Did you mean" in cli("benchmark", "--only", "bagnet9-traning-float32").err
