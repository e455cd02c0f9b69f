import csv
import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

import vidspan
from vidspan.engines.backend import Backend
from vidspan.engines.loading import write_model
from vidspan.inference import follow
from vidspan.inference.familiarity import Impression, describe_frames
from vidspan.store.spec import ModelSpec, SegmentRules
from vidspan.training import familiarity
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

SPEC = ModelSpec(("a", "b", "unfamiliar"), View(32, 24), Sampler(fps=25))


def learn_familiarity(frames, *rest):
    return familiarity.learn_familiarity([*map(describe_frames, frames)], *rest)


def field(seed, frames=12):
    """A sky over a field, in the light of some day, with a square that crosses it."""
    rng = np.random.default_rng(seed)
    video = np.empty((frames, 24, 32, 3))
    video[:], video[:, rng.integers(9, 13) :] = (120, 160, 220), (60, 140, 50)
    for number, frame in enumerate(video):
        frame[14:20, 2 * (number % 12) :][:, :6] = 230
    return (video * rng.uniform(0.8, 1.1) + rng.normal(0, 3, video.shape)).clip(0, 255).astype("u1")


@pytest.fixture(scope="module")
def spec():
    frames = [field(seed)[1::3] for seed in range(40)]
    return replace(SPEC, familiarity=learn_familiarity(frames, np.arange(40) // 4))


@pytest.fixture(scope="module")
def videos(tmp_path_factory, footage):
    folder, new = tmp_path_factory.mktemp("videos"), field(100)
    made = {"alike": new, "dark": new // 8, "other": footage(12, 32, 24)}
    for name, frames in (made | {"turned": np.rot90(new, 1, (1, 2)).copy()}).items():
        write_video(folder / f"{name}.mp4", frames, 25, lossless=True)
    return folder


def verdict(spec, frames, features=None):
    impression = Impression(spec)
    for frame in frames:
        impression.see(frame)
    if features is not None:
        impression.add(features.T[None])
    return impression.is_unfamiliar()


def test_every_output_marks_the_videos_that_are_unlike_the_rest(
    spec, videos, lively, cli, tmp_path, monkeypatch
):
    write_model(model := tmp_path / "model", lively("small9"), spec)
    for _ in "scored", "recalled":
        done = cli("predict", model, videos, "--json", "--csv", tmp_path / "out.csv")
        assert [each["unfamiliar"] for each in done.json()] == [False, True, True, True]
    assert "not read again" in done.err
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["unfamiliar"] for row in rows] == ["false", "true", "true", "true"]
    assert 0 < float(rows[0]["unfamiliar (class)"]) < 1
    assert "Unfamiliar: 3 of 4" in cli("predict", model, videos).out
    assert "Unfamiliar" not in cli("predict", model, videos / "alike.mp4").out


@pytest.mark.parametrize(("name", "wanted"), [("alike", False), ("dark", True)])
def test_segments_and_events_say_what_is_unfamiliar(
    name, wanted, spec, videos, lively, cli, tmp_path
):
    always = replace(spec, segment_rules=SegmentRules((1e-6,) * 3))
    write_model(model := tmp_path / "model", lively("small9"), always)
    tables = [f"--{option}={tmp_path / option}.csv" for option in ("segments", "summary")]
    for live in (), ("--follow", "--idle-seconds=0"):
        done = cli("predict", model, videos / f"{name}.mp4", "--json", *tables, *live)
        said = {(each.get("event"), each["unfamiliar"]) for each in done.json()}
        assert said == ({("start", None), ("end", wanted)} if live else {(None, wanted)})
        for option in "segments", "summary":
            with (tmp_path / f"{option}.csv").open(encoding="utf-8") as file:
                assert {row["unfamiliar"] for row in csv.DictReader(file)} == {str(wanted).lower()}


def test_events_are_the_same_however_the_frames_come(spec, lively, tmp_path, monkeypatch):
    frames, path = field(100, 72), tmp_path / "dusk.mkv"
    frames[36:] //= 8
    write_video(path, frames, 25, lossless=True)
    scores = vidspan.Classifier(lively("small9"), spec, "cpu").timeline(frames).scores
    # Each threshold lies in the widest gap between middling scores, where rounding cannot tip one.
    middling = np.sort(scores, 0)[6:-6].T
    rules = SegmentRules(tuple(float(s[np.diff(s).argmax() :][:2].mean()) for s in middling))
    model = vidspan.Classifier(lively("small9"), replace(spec, segment_rules=rules), "cpu")
    told = {1: [], 7: [], 72: []}
    for size, events in told.items():

        def in_chunks(shots, *_, size=size):
            yield from iter(lambda: list(islice(shots, size)), [])

        monkeypatch.setattr(follow, "_as_they_come", in_chunks)
        options = {"crop": ["0,0,32,24", "0,0,16,12"], "follow": True, "idle_seconds": 0}
        vidspan.predict(model, path, on_event=events.append, **options)
    plain = [[replace(each, score=0) for each in events] for events in told.values()]
    assert plain[0] == plain[1] == plain[2]
    assert [e.score for e in told[1]] == pytest.approx([e.score for e in told[72]], abs=1e-4)
    assert {each.unfamiliar for each in told[1]} >= {None, True}


def test_a_stream_is_judged_by_frames_from_all_over_it(spec, lively):
    always = replace(spec, segment_rules=SegmentRules((1e-6,) * 3))
    model, frames = vidspan.Classifier(lively("small9"), always, "cpu"), field(100, 200)
    frames[60:] //= 8
    events = {(event.kind, event.unfamiliar) for event in model.events(frames, chunk_frames=20)}
    assert events == {("start", False), ("end", True)}


def test_a_model_that_cannot_tell_gives_null(videos, lively, cli, tmp_path):
    assert learn_familiarity([field(0), field(1)], [0, 1]) == {}
    write_model(model := tmp_path / "model", lively("small9"), SPEC)
    done = cli("predict", model, videos / "dark.mp4", "--json", "--csv", tmp_path / "out.csv")
    assert done.json()[0]["unfamiliar"] is None
    assert (tmp_path / "out.csv").read_bytes().endswith(b",\r\n")


@pytest.mark.parametrize(
    "sampler", [Sampler("video", frames=4), Sampler("clip", frames=6, test_clips=2)]
)
def test_models_that_sample_frames_can_tell(sampler, spec, videos, lively):
    model = vidspan.Classifier(lively("v3d_dw18"), replace(spec, sampler=sampler), "cpu")
    for name, wanted in ("alike", False), ("dark", True):
        assert model.predict(videos / f"{name}.mp4").unfamiliar is wanted
        assert model.scan(videos / f"{name}.mp4").prediction().unfamiliar is wanted


def test_few_new_videos_of_the_same_kind_are_marked(spec):
    assert sum(verdict(spec, field(seed)) for seed in range(200, 250)) <= 5


def test_the_limit_is_the_distance_between_units_and_not_within_them():
    frames = [field(number // 8)[1::3] for number in range(40)]
    apart, together = (learn_familiarity(frames, np.arange(40) // size) for size in (1, 8))
    assert apart["picture"].limit == 1 and together["picture"].limit > 3
    assert learn_familiarity(frames, [0] * 40) == apart


def test_a_long_video_is_judged_by_frames_from_all_over_it(spec):
    frames = field(100, 200)
    assert not verdict(spec, frames)
    frames[60:] //= 8
    assert verdict(spec, frames)


def test_the_encoder_tells_what_the_pictures_do_not():
    rng, frames = np.random.default_rng(0), field(100)
    usual, strange = rng.normal(size=(2, 16))
    vectors = [None if n % 7 == 0 else usual + rng.normal(0, 0.2, (2, 16)) for n in range(300)]
    found = learn_familiarity([field(n, 1) for n in range(300)], range(300), vectors)
    assert found["picture"].points().shape == (256, 22)
    own = replace(SPEC, familiarity={"encoder": found["encoder"]})
    for vector, wanted in (usual, False), (5 * usual, False), (strange, True):
        assert verdict(own, frames, np.concatenate([strange, vector])[None]) is wanted


def test_a_scan_gives_it_the_encoders_vectors(videos, randomised, tmp_path):
    torch.manual_seed(0)
    net = randomised(vidspan.create_model("small17", 3, width=0.1, appearance=True))
    net.encoder.blocks = net.encoder.blocks[:1]
    encode = Backend(torch.device("cpu"), "float32", False).encoder(net.encoder, SPEC)
    frames = [field(seed)[::4] for seed in range(20)]  # The third is the key frame.
    found = learn_familiarity(frames, range(20), [encode(each[2:3, None]) for each in frames])
    own = replace(SPEC, familiarity={"encoder": found["encoder"]})
    model = vidspan.Classifier(net, own, "cpu", "float32")
    assert [model.predict(videos / f"{n}.mp4").unfamiliar for n in ("alike", "dark")] == [0, 1]
    with pytest.raises(vidspan.InputError, match="another encoder"):
        write_model(tmp_path, vidspan.create_model("small9", 3, width=0.1), own)


@pytest.mark.parametrize(
    "edit",
    [{"rows": ""}, {"rows": "é"}, {"rows": "AAAA"}, {"columns": 11}, {"scale": [0]}],
)
def test_a_damaged_reference_is_refused(edit, spec, lively, tmp_path):
    write_model(tmp_path, lively("small9"), spec)
    document = json.loads((tmp_path / "model.json").read_bytes())
    document["familiarity"]["picture"] |= edit
    (tmp_path / "model.json").write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(vidspan.InputError, match=r"familiarity\.picture"):
        vidspan.load(tmp_path)
