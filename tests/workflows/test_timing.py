import numpy as np
import pytest
import torch

from vidspan.engines import runtime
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
    clock = {"baseline": 6.0, "without TFC": 2.0, "float32": 3.0, "bf16": 1.5, "int8": 1.0}

    def on_the_clock(make):
        """The real work is done, and is said to take the time that `clock` gives its side."""

        def made(work, device, *precision):
            run, (side,) = make(work, device, *precision), precision or ["baseline"]
            return lambda: (run(), clock["without TFC" if work.model == "v3d_dw18" else side])

        return made

    for name in "baseline", "default":
        monkeypatch.setattr(Work, name, on_the_clock(getattr(Work, name)))
    monkeypatch.setattr(timing, "seconds", lambda run, _: run()[1])
    found = cli("benchmark", "--rounds", 2, "--device", "cpu", "--json").json()
    names = [f"{work.name}-{precision}" for work in works for precision in work.precisions]
    assert sorted([row["name"] for row in found["rows"]] + [*found["skipped"]]) == sorted(names)
    for row in found["rows"]:
        own = clock[row["name"].rpartition("-")[2]]
        assert (row["seconds"], row["baseline_seconds"]) == (own, 6)
        assert row["low"] == row["ratio"] == row["high"] == 6 / own
    assert found["tfc_cost"] == 0.5

    shown = cli("benchmark", "--rounds", 1, "--only", "bagnet9-training-float32").out
    assert "bagnet9-training-float32" in shown and "dw18" not in shown
    assert "Did you mean" in cli("benchmark", "--only", "bagnet9-traning-float32").err


@pytest.mark.skipif(not runtime.available(), reason="OpenVINO runs on x86-64 only")
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_peak_is_timed_on_products_in_its_own_precision(precision):
    run, _ = meters._compiled_products(16, precision)
    weights = [np.random.default_rng(seed).random((16, 16)) / 16 for seed in range(4)]
    error = np.abs(run()[0][0, :, 0, 0] / np.linalg.multi_dot(weights[::-1]).sum(1) - 1).max()
    assert error < 1e-5 if precision == "float32" else 1e-4 < error < 0.1
