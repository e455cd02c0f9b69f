import errno
import hashlib
import json
import os
import pickle
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import vidspan
from vidspan.engines.loading import read_model, write_model
from vidspan.errors import InputError
from vidspan.store.description import from_text
from vidspan.store.folder import is_model
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import Calibration, ModelSpec, SegmentRules
from vidspan.video.sampling import Sampler
from vidspan.video.view import Crop, View

SPEC = ModelSpec(
    ("007", "=SUM(A1)", "走る"),
    View(16, 12, "fill", Crop(0, 2, 16, 12)),
    Sampler("clip", 12.5, frames=8, stride=2, test_clips=3),
    multi_label=True,
    competing=True,
    mean=(0.1, 0.2, 0.3),
    clip_seconds=2.5,
    calibration=Calibration(1.5, -0.5, 0.7, 0.1, 0.6),
    segment_rules=SegmentRules((0.2, 0.4, 0.6), 0.3, 0.1, exclusive=True),
    training=TrainingRecord.read({"settings": {"seed": 3}}),
)


def network(seed=0, classes=3):
    torch.manual_seed(seed)
    return vidspan.create_model("small9", classes, width=0.0625, pooling="max")


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    write_model(folder, network(), SPEC)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "my model")


def changed(folder, place, value):
    document = part = json.loads((folder / "model.json").read_text())
    *outer, key = place.split(".")
    for name in outer:
        part = part[name]
    part[key] = value
    return json.dumps(document)


def edit(folder, place, value):
    (folder / "model.json").write_text(changed(folder, place, value))


def refusal(folder):
    with pytest.raises(InputError) as caught:
        vidspan.load(folder)
    assert str(folder) in str(caught.value)
    return str(caught.value)


def test_two_files_hold_everything(folder):
    expected = network()
    before = torch.get_rng_state()
    net, spec = read_model(folder)
    assert torch.equal(torch.get_rng_state(), before)
    assert {path.name for path in folder.iterdir()} == {"model.json", "model.safetensors"}
    assert spec == SPEC
    assert same_weights(net, expected) and net.pooling == "max" and not net.training
    assert read_model(folder / "model.json")[1] == SPEC


def test_the_record_of_training_may_hold_anything(tmp_path):
    record = {"loss": float("nan"), "data": Path("videos"), "top1": np.float32(0.5)}
    write_model(tmp_path, network(), replace(SPEC, training=TrainingRecord(other=record)))
    assert read_model(tmp_path)[1].training.other == {"loss": None, "data": "videos", "top1": 0.5}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_classes_can_be_renamed_in_an_editor(folder, encoding):
    text = (folder / "model.json").read_text().replace('"007"', '"café"')
    (folder / "model.json").write_text(text, encoding, newline="\r\n")
    assert read_model(folder)[1].classes == ("café", *SPEC.classes[1:])


def test_a_newer_format_is_refused_before_it_is_read(folder):
    (folder / "model.json").write_text('{"format_version": 4, "classes": {"new": "shape"}}')
    assert "newer vidspan: it has format version 4" in refusal(folder)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.json", None, "has no model.json"),
        ("model.json", lambda raw: b"", "not valid JSON"),
        ("model.json", lambda raw: raw[:200], "not valid JSON"),
        ("model.json", lambda raw: b"[" * 100_000, "not valid JSON"),
        ("model.json", lambda raw: raw.replace(b"007", b"caf\xe9"), "UTF-8"),
        ("model.json", lambda raw: raw.replace(b"1.5", b"NaN"), "not a finite number"),
        ("model.json", lambda raw: b"[1]", "no format_version"),
        ("model.json", lambda raw: raw.replace(b"multi_", b"multi"), "mean 'multi_label'"),
        ("model.json", lambda raw: raw.replace(b"min_seconds", b"min_secs"), "mean 'min_seconds'"),
        ("model.safetensors", None, "model.safetensors is missing"),
        ("model.safetensors", lambda raw: raw[:-1], "checksum"),
        ("model.safetensors", lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]), "checksum"),
    ],
)
def test_damage_is_refused_by_name(folder, name, damage, cause):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    assert cause in refusal(folder)
    assert is_model(folder)


def test_what_is_no_model_says_what_to_give(tmp_path, cli):
    assert "does not exist" in refusal(tmp_path / "absent")
    (tmp_path / "weights.pth").touch()
    assert "vidspan import" in refusal(tmp_path / "weights.pth")
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "run.json").touch()
    assert "--resume" in refusal(tmp_path)
    run = cli("evaluate", tmp_path / "absent", tmp_path)
    assert run.status == 2 and "absent does not exist" in run.err


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("architecture.name", "small10", "Unknown model 'small10'"),
        ("architecture.name", "small33", "do not fit the small33"),
        ("architecture.options.width", 16, "far larger than the weights"),
        ("architecture.options.width", "wide", "cannot be built"),
        ("architecture.options.appearance", True, "far larger than the weights"),
        ("architecture.options.pretrained", True, "no option 'pretrained'"),
        ("architecture.options.motion_size", [4096, 4096], "motion_size"),
        ("architecture.options.motion_size", [0, 8], "motion_size"),
        ("architecture.options.motion_size", ["8", "8"], "motion_size"),
        ("architecture", {"name": "tfc_tsn50", "options": {"frames": 10**6}}, "16,384"),
        ("architecture", {"name": "tfc_tsn50", "options": {"frames": 16384}}, "far larger"),
        ("weights_sha256", "../elsewhere", "64 hexadecimal digits"),
        ("classes", ["a", "a", "b"], "same name"),
        ("classes", [str(number) for number in range(10_001)], "10,000 classes"),
        ("view.width", 100_000, "4096 pixels"),
        ("view.fit", "zoom", "view.fit"),
        ("view.colours", "vivid", "view.colours"),
        ("view.crop", "1,2,3", "view.crop: A crop is four whole numbers"),
        ("sampler.fps", 1e9, "10,000"),
        ("sampler.fps", 0, "above 0"),
        ("sampler.frames", 10**9, "frames must be at most"),
        ("sampler.test_clips", 10**6, "test_clips must be at most"),
        ("sampler.test_crops", 10**6, "test_crops must be at most"),
        ("sampler", {"kind": "hybrid", "frames": 1000, "units": 1000}, "a clip must have"),
        ("std", [0, 1, 1], "std must be above 0"),
        ("clip_seconds", 1e308, "at most a day"),
        ("segment_rules.thresholds", [0.5], "one threshold for each class"),
        ("segment_rules.smoothing_seconds", -1, "from 0 to a day"),
    ],
)
def test_a_description_may_not_ask_for_too_much(folder, place, value, cause):
    edit(folder, place, value)
    assert cause in refusal(folder)


@pytest.mark.parametrize("crop", ["1,2,3,4", "1 2 3 4", "(1, 2, 3, 4)", "1;2;3;4", [1, 2, 3, 4]])
def test_the_crop_may_be_spelt_as_the_flag_spells_it(original, crop):
    assert from_text(changed(original, "view.crop", crop)).spec.view.crop == Crop(1, 2, 3, 4)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def places(document):
    for key, value in document.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in places(value))


@settings(max_examples=60)
@given(data=st.data())
def test_any_value_anywhere_gives_a_description_or_a_clear_error(original, data):
    document = json.loads((original / "model.json").read_text())
    text = changed(original, data.draw(st.sampled_from(list(places(document)))), data.draw(JSON))
    try:
        description = from_text(text)
    except InputError as error:
        assert str(error)
    else:
        assert description.spec.classes == tuple(json.loads(text)["classes"])


def test_a_pickle_in_place_of_the_weights_is_not_run(folder):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    raw = pickle.dumps(MakesAFolder())
    (folder / "model.safetensors").write_bytes(raw)
    edit(folder, "weights_sha256", hashlib.sha256(raw).hexdigest())
    assert "cannot be read" in refusal(folder)
    assert not (folder / "ran").exists()


def test_what_would_not_open_is_not_written(folder):
    altered = network(1)
    altered.extra = torch.nn.Linear(2, 2)
    for net, spec, cause in [
        (network(1, classes=2), SPEC, "do not fit the small9 of 3 classes"),
        (network(1), replace(SPEC, std=(0, 0, 0)), "std"),
        (altered, SPEC, "extra.bias"),
    ]:
        with pytest.raises(InputError, match=cause):
            write_model(folder, net, spec)
    assert same_weights(read_model(folder)[0], network())


@pytest.mark.parametrize("replacing", [True, False])
def test_a_write_cut_off_at_any_step_leaves_a_whole_model_or_none(folder, replacing):
    """Each step is a flush or a rename. A full disk stops it there, as a kill would."""
    old, new, renamed = network(), network(1), replace(SPEC, classes=("a", "b", "c"))
    outcomes = []
    for allowed in range(6):
        out = folder.with_name(str(allowed))
        if replacing:
            shutil.copytree(folder, out)
        steps = iter(range(allowed))

        def failing(step, steps=steps):
            def run(*arguments):
                if next(steps, None) is None:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return step(*arguments)

            return run

        with pytest.MonkeyPatch.context() as patch, suppress(OSError):
            patch.setattr(os, "fsync", failing(os.fsync))
            patch.setattr(os, "replace", failing(os.replace))
            write_model(out, new, renamed)
        if is_model(out):
            net, spec = read_model(out)
            assert same_weights(net, new if spec == renamed else old)
            outcomes.append("new" if spec == renamed else "old")
        else:
            outcomes.append("none")

        write_model(out, old, SPEC)
        assert {path.name for path in out.iterdir()} == {"model.json", "model.safetensors"}
    assert outcomes == ["old" if replacing else "none"] * 4 + ["new"] * 2


def test_foreign_and_damaged_keys_of_the_record_are_set_aside_and_kept(tmp_path):
    odd = {"lab": ["x"], "other": 1, "estimate": {"score": 7}, "trained_on": "a"}
    record = TrainingRecord.read(odd | {"steps": 3})
    write_model(tmp_path, network(), replace(SPEC, training=record))
    assert read_model(tmp_path)[1].training == TrainingRecord(steps=3, other=odd)
