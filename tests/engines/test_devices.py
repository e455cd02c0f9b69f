import numpy as np
import pytest
import torch

from vidspan.engines import devices as compute
from vidspan.engines.devices import pick_device, to_clip, uses_bf16
from vidspan.errors import InputError
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

SPEC = ModelSpec(("a", "b"), View(5, 4), Sampler(), mean=(0, 0.5, 1), std=(1, 2, 4))


def test_a_clip_is_normalised_colour_by_colour():
    frames = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 5, 3), np.uint8)[:, ::-1]
    expected = ((frames / 255 - SPEC.mean) / SPEC.std).transpose(0, 4, 1, 2, 3)
    np.testing.assert_allclose(to_clip(frames, SPEC), expected, atol=1e-6)


def test_a_device_or_precision_that_is_not_there_is_named():
    assert pick_device("CPU") == torch.device("cpu")
    with pytest.raises(InputError, match="finds no device 'cuda:99'"):
        pick_device("cuda:99")
    with pytest.raises(InputError, match="Did you mean 'bf16'"):
        uses_bf16(torch.device("cpu"), "fp16")


def test_apples_gpu_is_used_only_when_named_and_with_one_warning(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    compute._warn_of_mps.cache_clear()
    assert pick_device() == pick_device("auto") == torch.device("cpu")
    assert not capsys.readouterr().err
    assert pick_device("mps").type == pick_device("mps:0").type == "mps"
    assert capsys.readouterr().err.count("never been run on Apple's GPU") == 1


@pytest.fixture
def cards(monkeypatch):
    """Four that do not exist, of which this thread has the third."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.delenv("LOCAL_RANK", raising=False)


def test_a_gpu_has_its_number_so_that_every_thread_means_the_same_one(cards, monkeypatch):
    assert pick_device() == pick_device("cuda") == torch.device("cuda", 2)
    monkeypatch.setenv("LOCAL_RANK", "7")
    assert pick_device() == torch.device("cuda", 3)
    assert pick_device("cuda:1") == torch.device("cuda", 1)


def test_float32_on_a_gpu_is_not_tf32(cards):
    pick_device("cpu")
    assert torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = True
    pick_device("cuda")
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32
