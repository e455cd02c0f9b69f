import os

import numpy as np
import pytest
import torch

from vidspan.engines import backend, runtime
from vidspan.experiments import timing
from vidspan.experiments.timing import device_check, meters
from vidspan.experiments.timing.baseline import Baseline
from vidspan.experiments.timing.job import CannotTimeError, Job
from vidspan.experiments.timing.works import WORKS, Work
from vidspan.models.zoo import create_model
from vidspan.training.loop.trainer import Loop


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
    monkeypatch.setattr(timing, "JOBS", ())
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


def test_the_share_is_the_fastest_round_against_the_best_peak_of_any_round(monkeypatch):
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
    monkeypatch.setattr(timing, "WORKS", (Work("tsn50", 1, 16),))
    monkeypatch.setattr(Work, "flops", lambda _: 64**3)
    for name in "baseline", "default":
        monkeypatch.setattr(Work, name, lambda *_: lambda: None)
    monkeypatch.setitem(meters._SIDE, "cpu", 64)
    products, works = iter(np.repeat([4, 1, 3], meters._PEAK_TRIES)), iter([5, 5, 8, 8, 2, 2])
    monkeypatch.setattr(meters, "seconds", lambda *_: next(products))
    monkeypatch.setattr(timing, "seconds", lambda *_: next(works))
    (row,) = timing.benchmark(only="tsn50-inference-float32", rounds=3, device="cpu").rows
    assert (row.seconds, row.share_of_peak) == (5, pytest.approx(0.25))


def test_a_job_is_timed_against_its_baseline_with_a_cache_of_its_own(cli, monkeypatch):
    usual, caches = os.environ.get("VIDSPAN_CACHE"), []

    def prepare(folder, _):
        caches.append(os.environ["VIDSPAN_CACHE"] == str(folder / "cache"))
        return lambda: 6.0, lambda: 4.0

    def refuse(*_):
        raise CannotTimeError("It lacks a part.")

    monkeypatch.setattr(timing, "JOBS", (Job("job", "a floor", prepare), Job("job2", "", refuse)))
    monkeypatch.setattr(timing, "seconds", lambda run, _: run())
    found = cli("benchmark", "--only", "job", "--json").json()
    assert [(job["name"], job["ratio"]) for job in found["jobs"]] == [("job", 1.5)]
    assert found["skipped"] == {"job2": "It lacks a part"}
    assert "a floor" in cli("benchmark", "--only", "job").out
    assert caches == [True, True] and os.environ.get("VIDSPAN_CACHE") == usual


def verify(cli, *names):
    only = [part for name in names for part in ("--only", f"{name}-float32")]
    done = cli("benchmark", "--verify", "--device", "cpu", "--json", *only)
    return done.status, {check["name"][:-8]: check["passed"] for check in done.json()["checks"]}


def test_wrong_scores_and_errors_fail_their_checks_and_no_others(cli, monkeypatch):
    names = "scores-small9", "scores-v3d_dw18", "gradients-small9"
    assert verify(cli, *names) == (0, dict.fromkeys(names, True))
    fold = backend.with_norms_folded

    def faulty(net):
        if net.name == "v3d_dw18":
            raise RuntimeError("Expected all tensors to be on the same device")
        net = fold(net)
        net.motion.blocks[0].branch[0].weight.data *= -1
        return net

    monkeypatch.setattr(backend, "with_norms_folded", faulty)
    assert verify(cli, *names) == (1, dict(zip(names, [False, False, True], strict=True)))
    shown = cli("benchmark", "--verify", "--device", "cpu", "--only", "scores-v3d_dw18-f").out
    assert "0 of 1 checks passed" in shown and "same device" in shown


def test_a_wrong_gradient_fails_its_check(cli, monkeypatch):
    stepping, calls = device_check.stepping, []

    def faulty(net, *rest):
        if not calls:
            net.conv1.weight.register_hook(torch.neg)
        calls.append(net)
        return stepping(net, *rest)

    monkeypatch.setattr(device_check, "stepping", faulty)
    assert verify(cli, "gradients-v3d_dw18") == (1, {"gradients-v3d_dw18": False})


@pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")
def test_a_run_that_resumes_without_its_optimiser_fails_its_check(cli, monkeypatch):
    restore = Loop._restore

    def forgetful(loop, tensors, facts):
        restore(loop, {k: v for k, v in tensors.items() if not k.startswith("optimizer")}, facts)

    monkeypatch.setattr(Loop, "_restore", forgetful)
    assert verify(cli, "learning", "resuming") == (1, {"learning": True, "resuming": False})
