"""Misplaced tensors, found without a GPU.

PyTorch's own fake tensors hold no values, which a training step needs. These claim to be on another
device and keep their values on the CPU, and like a GPU's they refuse to mix with the CPU's tensors.
"""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from vidspan.engines import devices as compute
from vidspan.engines.model import Model
from vidspan.inference.scorer import Scorer
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.training.data.batches import Batch
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.step import Stepper
from vidspan.training.plan import Recipe
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

CPU, FAKE = torch.device("cpu"), torch.device("meta")
SPEC = ModelSpec(("a", "b"), View(28, 28), Sampler())
FRAMES = np.random.default_rng(0).integers(0, 256, (2, 12, 28, 28, 3), np.uint8)


class Fake(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        assert real.dtype != torch.float64, "Apple's GPU has no float64."
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset()}
        fake = cls._make_wrapper_subclass(cls, real.shape, dtype=real.dtype, device=FAKE, **layout)
        fake.real_values = real
        return fake

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return compute_on_cpu(func, args, kwargs or {})

    def tolist(self):
        return self.real_values.tolist()


def compute_on_cpu(func, args, kwargs):
    name = func.overloadpacket.__name__
    checked = (args[0], *args[2:]) if name in ("index", "index_put", "index_put_") else args
    tensors = [each for each in tree_leaves((checked, kwargs)) if isinstance(each, torch.Tensor)]
    fake = any(isinstance(each, Fake) for each in tree_leaves((args, kwargs)))
    if fake and name != "copy_" and any(each.is_cpu and each.ndim for each in tensors):
        raise RuntimeError(f"{func} was given tensors on two devices.")
    wanted = kwargs.get("device") or (FAKE if fake else CPU)
    if not fake and wanted != FAKE:
        return func(*args, **kwargs)
    real_args, real_kwargs = tree_map_only(Fake, lambda t: t.real_values, (args, dict(kwargs)))
    if "device" in kwargs:
        real_kwargs["device"] = CPU
    result = func(*real_args, **real_kwargs)
    if name == "copy_":
        return args[0]
    if wanted != FAKE or result is None:
        return result
    return return_and_correct_aliasing(
        func, args, kwargs, tree_map_only(torch.Tensor, Fake, result)
    )


class Operators(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return compute_on_cpu(func, args, kwargs or {})


class Literals(TorchFunctionMode):
    """Tensors that PyTorch makes from lists reach no operator before they are on the device."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if args and isinstance(args[0], Fake):
            if func is torch.Tensor.new_tensor:
                return torch.tensor(args[1], dtype=args[0].dtype).to(FAKE)
            if func is torch.Tensor.__getitem__ and type(args[1]) is list:
                args = args[0], torch.tensor(args[1])
            if func is torch.Tensor.__getitem__ and isinstance(args[1], tuple):
                args = args[0], tuple(torch.tensor(i) if type(i) is list else i for i in args[1])
        return func(*args, **(kwargs or {}))


@pytest.fixture(autouse=True)
def _fake_device(monkeypatch):
    monkeypatch.setattr(compute, "_devices", lambda: ["meta", "cpu"])
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    with Operators(), Literals():
        yield


# Between them they have every layer.
KINDS = {
    "small1": {},
    "small17": {"appearance": True, "motion_size": (20, 20)},
    "small_video": {},
    "bagnet9": {"pooling": "feature_max"},
    "r3d50": {},
    "v3d50": {"head_pool": 7},
    "tfc_v3d_dw18": {},
    "se_v3d50": {},
    "nl_v3d50": {},
    "v4d50": {},
}


def build(name):
    torch.manual_seed(0)
    return create_model(name, 2, width=0.0625, **KINDS[name])


def test_a_misplaced_tensor_is_refused():
    there = torch.ones(2).to(FAKE)
    assert (there + torch.tensor(2)).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="two devices"):
        there + torch.arange(2)


@pytest.mark.parametrize("name", KINDS)
def test_scores_whole_and_streamed_are_the_cpus(name):
    net = build(name)
    with torch.no_grad():
        expected = net.eval().window_scores(compute.to_clip(FRAMES[:1], SPEC)).numpy()
    there = Scorer(Model(net, SPEC, None, "float32").engine, SPEC)
    assert isinstance(net.fc.weight, Fake) and there.engine.on_gpu
    found = [there.features(FRAMES[0])]
    if there.streams:
        advance = there.open(there.sights(lambda _, number: FRAMES[0, number]), None, 6)
        count = FRAMES.shape[1]
        parts = [advance(count // 2, False), advance(count, False), advance(count, True)]
        found.append(np.concatenate([part for part in parts if part is not None], 2))
    for features in found:
        np.testing.assert_allclose(there.logits(features), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", KINDS)
def test_a_training_step_stays_on_the_device(name):
    net = build(name)
    before = net.fc.weight.detach().clone()
    recipe = Recipe(0.1, 2, dropout=0.1)
    nets = Candidates([net], name).to(FAKE)
    stepper = Stepper(nets, recipe, SPEC, Task(SPEC.classes), Hardware(FAKE, bf16=False))
    frames, lengths, light = torch.from_numpy(FRAMES), torch.tensor([12, 9]), torch.ones(2, 2)
    light = light.view(2, 2, 1, 1, 1, 1)
    batch = Batch(frames, lengths, torch.eye(2), torch.ones(2, dtype=torch.bool), light, 0.7)
    with stepper.stepping():
        assert np.isfinite(stepper.gradients(batch, 0, [name])).all()
        stepper.update(0.1)
    assert isinstance(net.fc.weight.grad, Fake)
    assert not torch.equal(net.fc.weight.cpu(), before)
