import argparse
import json
from collections import Counter
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from vidspan.engines import importing
from vidspan.engines.importing.class_names import read_class_names
from vidspan.engines.loading import read_model
from vidspan.errors import InputError

TEMPORAL_STAGES = {"bagnet1": 0, "bagnet9": 2, "bagnet17": 3, "bagnet33": 4}
import_checkpoint = partial(importing.import_checkpoint, source_defaults=True)


class Plain:
    """A source's network as bare functions. It draws each weight under the source's name for it."""

    def __init__(self, model, k=0.07):
        self.model, self.k, self.state = model, k, {}
        self.generator = torch.Generator().manual_seed(0)
        self(torch.zeros(1, 3, 24, 8, 8))

    def weight(self, name, *shape, low=-1.0, high=1.0):
        if name not in self.state:
            self.state[name] = torch.empty(shape).uniform_(low, high, generator=self.generator)
        return self.state[name]

    def layer(self, x, conv, norm, channels, time=1, space=1, stride=(1, 1, 1)):
        bound = (4 / (x.shape[1] * time * space**2)) ** 0.5
        shape = (channels, x.shape[1], time, space, space)
        kernel = self.weight(f"{conv}.weight", *shape, low=-bound, high=bound)
        padding = (0 if self.model in TEMPORAL_STAGES else time // 2, space // 2, space // 2)
        self.state[f"{norm}.num_batches_tracked"] = torch.tensor(7)
        return F.batch_norm(
            F.conv3d(x, kernel, None, stride, padding),
            self.weight(f"{norm}.running_mean", channels, low=-0.2, high=0.2),
            self.weight(f"{norm}.running_var", channels, low=0.8, high=1.5),
            self.weight(f"{norm}.weight", channels, low=0.5),
            self.weight(f"{norm}.bias", channels, low=-0.1, high=0.3),
        )

    def block(self, x, stage, index):
        slow, channels = self.model == "slow_r50", int(32 * 2**stage * self.k)
        if slow:
            at = f"blocks.{stage}.res_blocks.{index}"
            names = [(f"{at}.branch2.conv_{c}", f"{at}.branch2.norm_{c}") for c in "abc"]
            names.append((f"{at}.branch1_conv", f"{at}.branch1_norm"))
        else:
            at = f"layer{stage}.{index}"
            names = [(f"{at}.conv{n}", f"{at}.bn{n}") for n in "123"]
            names.append((f"{at}.downsample.0", f"{at}.downsample.1"))
        step = 2 if stage > 1 and not index else 1
        stride = (1 if slow else step, step, step)
        cube = self.model == "r3d50" or (not index and stage <= TEMPORAL_STAGES.get(self.model, 0))
        out = self.layer(x, *names[0], channels, 3 if slow and stage > 2 else 1).relu()
        out = self.layer(out, *names[1], channels, 3 if cube else 1, 3, stride).relu()
        out = self.layer(out, *names[2], 4 * channels)
        shortcut = x if index else self.layer(x, *names[3], 4 * channels, stride=stride)
        return (out + shortcut[:, :, : out.shape[2]]).relu()

    def __call__(self, x):
        slow = self.model == "slow_r50"
        stem = ("blocks.0.conv", "blocks.0.norm") if slow else ("conv1", "bn1")
        time = {"r3d50": 7, "slow_r50": 1, "bagnet1": 1}.get(self.model, 3)
        x = self.layer(x, *stem, int(64 * self.k), time, 7, (1, 2, 2)).relu()
        if self.model == "r3d50":
            x = F.max_pool3d(x, 3, 2, 1)
        else:
            x = F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
        for stage, count in enumerate((3, 4, 6, 3), 1):
            for index in range(count):
                x = self.block(x, stage, index)
        if slow and x.shape[3] >= 7:
            x = F.avg_pool3d(x, (x.shape[2], 7, 7), 1)
        x = x.amax((2, 3, 4)) if self.model in TEMPORAL_STAGES else x.mean((2, 3, 4))
        head = "blocks.5.proj" if slow else "fc"
        matrix = self.weight(f"{head}.weight", 3, x.shape[1], low=-0.1, high=0.1)
        return F.linear(x, matrix, self.weight(f"{head}.bias", 3))


def save(path, state, **changes):
    scheduler = {"milestones": Counter([50, 100])}
    document = {"arch": "resnet-50", "state_dict": state, "optimizer": {}, "scheduler": scheduler}
    torch.save(document | changes, path)
    return path


@pytest.fixture(scope="module")
def hara():
    return Plain("r3d50").state


@pytest.fixture
def checkpoint(hara, tmp_path):
    return save(tmp_path / "save_200.pth", hara)


@pytest.mark.parametrize("model", [*TEMPORAL_STAGES, "r3d50", "slow_r50"])
def test_logits_are_the_sources(model, tmp_path):
    source, path = Plain(model), tmp_path / "weights.pth"
    if model == "slow_r50":
        torch.save({"model_state": source.state}, path)
    else:
        save(path, source.state)
    import_checkpoint(path, model, tmp_path / "model")
    net, _ = read_model(tmp_path / "model")
    # At 256 pixels PyTorchVideo's head is no global average, and 32 frames leave a BagNet a tail.
    shape = (1, 3, 2, 256, 256) if model == "slow_r50" else (2, 3, 32, 40, 40)
    clip = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(net(clip), source(clip), atol=1e-5, rtol=1e-5)


def test_wrapped_and_bare_states_and_safetensors(hara, tmp_path):
    torch.save({f"module.{name}": t.half() for name, t in hara.items()}, tmp_path / "a.pth")
    save_file(hara, tmp_path / "b.safetensors")
    for name in "a.pth", "b.safetensors":
        import_checkpoint(tmp_path / name, "r3d50", tmp_path / name[0])
        net, spec = read_model(tmp_path / name[0])
        torch.testing.assert_close(net.fc.weight, hara["fc.weight"], atol=1e-4, rtol=0)
        assert spec.std == (0.2768, 0.2713, 0.2737)


def test_checkpoints_of_2018_take_pixels_up_to_255(hara, tmp_path):
    state = {f"module.{name}": t for name, t in hara.items() if "tracked" not in name}
    document = {"epoch": 1, "arch": "resnet-50", "state_dict": state}
    torch.save(document, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    import_checkpoint(tmp_path / "old.pth", "r3d50", tmp_path / "model")
    _, spec = read_model(tmp_path / "model")
    assert (200 / 255 - spec.mean[0]) / spec.std[0] == pytest.approx(200 - 114.7748)


def write_options(checkpoint, **changes):
    options = {"arch": "resnet-50", "sample_size": 48, "sample_duration": 12}
    options |= {"mean": [100, 110, 120], "std": [50, 60, 70], "value_scale": 255}
    checkpoint.with_name("opts.json").write_text(json.dumps(options | changes))


@pytest.mark.parametrize(
    ("changes", "red_200_becomes"),
    [
        ({}, 2),
        ({"no_mean_norm": True}, 4),
        ({"no_std_norm": True}, 100),
        ({"norm_value": 1, "std_norm": False, "value_scale": 1}, 100),
    ],
)
def test_the_options_of_the_training_run_are_followed(checkpoint, changes, red_200_becomes):
    write_options(checkpoint, sample_t_stride=2, multilabel=True, **changes)
    result = importing.import_checkpoint(
        checkpoint, "r3d50", checkpoint.parent / "model", frames=20
    )
    _, spec = read_model(result.model)
    assert (200 / 255 - spec.mean[0]) / spec.std[0] == pytest.approx(red_200_becomes)
    assert (spec.view.width, spec.sampler.frames, spec.sampler.stride) == (48, 20, 2)
    assert spec.multi_label


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"conv1_t_stride": 2}, "conv1_t_stride = 2 cannot be imported"),
        ({"no_max_pool": True}, "no_max_pool = True cannot be imported"),
        ({"arch": "resnet-18"}, "describes a resnet-18"),
        ({"sample_size": "big"}, "sample_size"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(checkpoint, changes, message):
    write_options(checkpoint, **changes)
    with pytest.raises(InputError, match=message):
        import_checkpoint(checkpoint, "r3d50", checkpoint.parent / "model")


def test_the_right_model_is_named(tmp_path):
    path = save(tmp_path / "save_1.pth", Plain("bagnet17").state)
    with pytest.raises(InputError, match=r"layer3\.0\.conv2.*fits --model bagnet17"):
        import_checkpoint(path, "bagnet9", tmp_path / "model")
    with pytest.raises(InputError, match="Did you mean 'slow_r50'"):
        import_checkpoint(path, "slowr50", tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fc.weight": None}, "no classifier"),
        ({"layer2.1.bn1.bias": None}, "has no layer2.1.bn1.bias"),
        ({"layer3.6.conv1.weight": torch.zeros(1)}, "layer3.6.conv1.weight, which r3d50 lacks"),
        ({"fc.bias": torch.full([3], torch.nan)}, "fc.bias holds values that are not finite"),
    ],
)
def test_weights_that_do_not_fit(hara, tmp_path, change, message):
    state = {name: tensor for name, tensor in (hara | change).items() if tensor is not None}
    with pytest.raises(InputError, match=message):
        import_checkpoint(save(tmp_path / "a.pth", state), "r3d50", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_python_objects_are_not_loaded(hara, tmp_path):
    path = save(tmp_path / "a.pth", hara, options=argparse.Namespace(size=1))
    with pytest.raises(InputError, match=r"argparse\.Namespace.*could run code"):
        import_checkpoint(path, "r3d50", tmp_path / "model")


def test_files_that_are_no_checkpoint(checkpoint, tmp_path):
    def refused(message):
        with pytest.raises(InputError, match=message):
            import_checkpoint(checkpoint, "r3d50", tmp_path / "model")

    for content in checkpoint.read_bytes()[:5000], b"", b"some words":
        checkpoint.write_bytes(content)
        refused("cut short or damaged")
    checkpoint.write_text("<!DOCTYPE html><title>Too many downloads</title>")
    refused("web page")
    torch.save({"epoch": 3}, checkpoint)
    refused("no network weights")
    checkpoint.unlink()
    refused("does not exist")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lines.txt", "run\r\n\r\nhigh jump\r\n"),
        ("classInd.txt", "2 high jump\n1 run\n"),
        ("list.json", '["run", "high jump"]'),
        ("annotation.json", '{"labels": ["run", "high jump"], "database": {}}'),
        ("kinetics.json", '{"\\"high jump\\"": 1, "run": 0}'),
        ("by_number.json", '{"1": "high jump", "0": "run"}'),
    ],
)
def test_class_files(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_class_names(tmp_path / name, 2) == ("run", "high jump")


def test_class_names_must_match_the_classifier(tmp_path):
    (tmp_path / "races.txt").write_text("400 m\n100 m\n")
    assert read_class_names(tmp_path / "races.txt", 2) == ("400 m", "100 m")
    with pytest.raises(InputError, match="names 2 classes, and the checkpoint has 3"):
        read_class_names(tmp_path / "races.txt", 3)
    with pytest.raises(InputError, match="'a' 2 times"):
        read_class_names(["a", "a"], 2)


def test_the_command_guesses_nothing_and_replaces_a_model_only_when_told(checkpoint, cli, tmp_path):
    command = ("import", checkpoint, "--model", "r3d50", "--out", tmp_path / "model")
    unknown = cli(*command, "--size", 48, "--frames", 12)
    assert unknown.status == 2 and "opts.json" in unknown.err and not (tmp_path / "model").exists()
    command += ("--source-defaults",)
    assert cli(*command, "--json").json()["classes"] == ["0", "1", "2"]
    (tmp_path / "names.txt").write_text("c\na\nb\n")
    again = cli(*command, "--classes", tmp_path / "names.txt")
    assert again.status == 2
    assert "--overwrite" in again.err
    assert read_model(tmp_path / "model")[1].classes == ("0", "1", "2")
    assert cli(*command, "--classes", tmp_path / "names.txt", "--overwrite").status == 0
    assert read_model(tmp_path / "model")[1].classes == ("c", "a", "b")
