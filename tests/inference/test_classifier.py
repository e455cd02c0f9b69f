import threading
import tracemalloc
from dataclasses import astuple, replace
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax

from vidspan.engines.engine import Engine
from vidspan.errors import InputError, VidspanError
from vidspan.inference import source
from vidspan.inference.classifier import Classifier
from vidspan.inference.segments import find_segments
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.zoo import PAPER_MODELS, SMALL_MODELS
from vidspan.store.spec import Calibration, ModelSpec, Order, SegmentRules
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video
from vidspan.video.info import VideoError
from vidspan.video.sampling import Sampler
from vidspan.video.view import Crop, View

SPEC = ModelSpec(("a", "b", "c"), View(16, 16), Sampler(fps=25))
SHORT = [(name, {}) for name, span in SMALL_MODELS.items() if span != "video"]
SHORT += [
    (name, {})
    for name, plan in PAPER_MODELS.items()
    if not (plan.tfc or plan.non_local or plan.squeeze_excite or plan.conv4d)
]
SHORT += [
    ("bagnet9", {"layout": "table1", "complete_tail": False}),
    ("small17", {"appearance": True}),
]
POOLS = {
    "mean": lambda logits: logits.mean(0),
    "max": lambda logits: logits.max(0),
    "logsumexp": lambda logits: logsumexp(logits, 0) - np.log(len(logits)),
}


def model_of(net, cache=None, **spec):
    cache = cache or FrameCache(limit_bytes=0)
    return Classifier(net, replace(SPEC, **spec), "cpu", "float32", cache)


def as_clip(frames):
    clip = (frames / 255 - SPEC.mean) / SPEC.std
    return torch.from_numpy(clip).float().permute(3, 0, 1, 2)[None]


@torch.no_grad()
def plain_windows(net, frames):
    return net.window_scores(as_clip(frames))[0].T.numpy()


@torch.no_grad()
def plain_logits(net, frames):
    return net(as_clip(frames))[0].numpy()


def joined(chunks):
    chunks = list(chunks)
    return [np.concatenate([getattr(c, name) for c in chunks]) for name in ("seconds", "logits")]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the frames that are decoded."""
    numbers, read = [], source.read_views

    def spy(path, fps, wanted):
        return read(path, fps, [(v, (numbers.append(i) or i for i in each)) for v, each in wanted])

    monkeypatch.setattr(source, "read_views", spy)
    return numbers


@pytest.mark.parametrize(("name", "options"), SHORT)
@settings(max_examples=4)
@given(data=st.data())
def test_any_chunks_and_any_stretch_give_one_pass(name, options, lively, film, footage, data):
    net = lively(name, **options)
    count = data.draw(st.sampled_from([75, 62, 3]))
    chunk = data.draw(st.sampled_from([17, 1, 5, 32]) | st.integers(2, 80))
    start = data.draw(st.sampled_from([0.61, 0.0, 0.3, 0.85])) * count / 25
    expected = plain_windows(net, footage(count))
    seconds = np.array([window.centre + 0.5 for window in net.windows(count)]) / 25
    if count > 3:
        assert expected.std(0).max() > 2e-3

    model = model_of(net)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Engine, "chunk_frames", lambda *_: chunk)
        whole, live = model.scan(film(count)), model.stream(footage(count), chunk_frames=chunk)
        for times, logits in map(joined, (whole, live)):
            assert_close(times, seconds)
            assert_close(logits, expected)
        part = model.timeline(film(count), start_seconds=start, end_seconds=start + 0.7)
    rows = np.flatnonzero((seconds >= start) & (seconds < start + 0.7))
    if not len(rows):
        rows = [len(seconds) - 1]
    assert_close(part.seconds, seconds[rows])
    assert_close(part.logits, expected[rows])


@pytest.mark.parametrize("pooling", POOLS)
@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("small9", {}),
        ("small9", {"competing": True}),
        ("small_video", {"clip_seconds": 12.0}),
        ("small_video", {"clip_seconds": 1.0}),
        ("v3d_dw18", {"sampler": Sampler("video", frames=8)}),
        ("v3d_dw18", {"sampler": Sampler("hybrid", frames=4, stride=2)}),
    ],
)
def test_pooling_the_timeline_gives_the_videos_scores(name, spec, pooling, lively, film):
    calibration = Calibration(scale=1.7, window_scale=0.6, window_bias=-1.0)
    model = model_of(lively(name, pooling=pooling), calibration=calibration, **spec)
    timeline = model.timeline(film(300))
    expected = softmax(1.7 * POOLS[pooling](timeline.logits))
    assert_close(list(model.predict(film(300)).scores.values()), expected)
    assert_close(timeline.scores, expit(0.6 * timeline.logits - 1))


@pytest.mark.parametrize(
    ("name", "sampler", "frames"),
    [
        ("small17", Sampler(fps=12.5), np.arange(1, 40, 2)),
        ("small_video", Sampler(), np.arange(40)),
        ("tfc_v3d_dw18", Sampler("video", frames=4), [5, 15, 25, 35]),
        ("v3d_dw18", Sampler("clip", frames=4, stride=3), [15, 18, 21, 24]),
        ("v3d_dw18", Sampler("hybrid", frames=2, stride=3, units=2), [8, 11, 28, 31]),
    ],
)
def test_each_sampler_gives_the_network_its_frames(name, sampler, frames, lively, film, footage):
    logits = model_of(lively(name), sampler=sampler).logits(film(40))
    assert_close(logits, plain_logits(lively(name), footage(40)[frames]))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("size", [(32, 16), (16, 32)])
def test_clips_and_crops_average_their_probabilities(multi_label, size, lively, film, footage):
    net, frames = lively("v3d_dw18"), footage(40, *size)
    sampler = Sampler("clip", frames=4, stride=3, test_clips=3, test_crops=3)
    model = model_of(net, view=View(16, 16, "fill"), sampler=sampler, multi_label=multi_label)
    axis = 2 if size[0] > size[1] else 1
    each = np.array(
        [
            plain_logits(net, frames[start : start + 10 : 3].take(range(at, at + 16), axis))
            for start in (0, 15, 30)
            for at in (0, 8, 16)
        ]
    )
    expected = (expit(each) if multi_label else softmax(each, 1)).mean(0)
    assert_close(list(model.predict(film(40, *size)).scores.values()), expected)

    scan = model.scan(film(40, *size))
    seconds = scan.timeline().seconds
    assert seconds[0] < 0.1 and seconds[-1] > 1.5 and "about the same" in scan.notes[0]
    assert_close(list(scan.prediction().scores.values()), expected)


def test_a_videos_own_crop_replaces_the_models(lively, film, footage):
    net, path, frames = lively("small9"), film(20, 32, 16), footage(20, 32, 16)
    model = model_of(net, view=View(16, 16, crop=Crop(0, 0, 16, 16)))
    assert_close(model.logits(path), plain_logits(net, frames[:, :, :16]))
    own = LabelledVideo(path, (), crop=Crop(16, 0, 16, 16))
    assert_close(model.logits(own), plain_logits(net, frames[:, :, 16:]))
    with pytest.raises(VideoError, match="reaches outside"):
        model.logits(replace(own, crop=Crop(20, 0, 16, 16)))


def test_only_the_scored_stretches_are_decoded_and_pooled(lively, film, decoded):
    model = model_of(lively("small9", pooling="mean"))
    whole = model.timeline(film(300))
    assert decoded == list(range(300))
    decoded.clear()

    video = LabelledVideo(film(300), (), scored=((2.0, 3.0), (11.0, np.inf)))
    scan = model.scan(video)
    rows = ((whole.seconds >= 2) & (whole.seconds < 3)) | (whole.seconds >= 11)
    assert_close(scan.timeline().logits, whole.logits[rows])
    assert_close(scan.logits(), whole.logits[rows].mean(0))
    assert len(decoded) <= 2 * (25 + 16)
    with pytest.raises(VideoError, match=r"12\.00 s long"):
        model.scan(film(300), start_seconds=12.5)


def test_a_whole_video_model_is_slid_over_a_long_file(lively, film, footage, decoded, capsys):
    net, frames = lively("tfc_v3d_dw18"), footage(300)
    model = model_of(net, clip_seconds=0.8)
    assert model.predict(film(75)).notes == ()
    decoded.clear()
    timeline = model.timeline(film(300))
    assert decoded == list(range(300))
    assert_close(timeline.seconds, (np.arange(300) + 0.5) / 25)
    assert_close(timeline.logits[:15], plain_windows(net, frames[:20])[:15])
    assert_close(timeline.logits[105:115], plain_windows(net, frames[100:120])[5:15])
    assert_close(timeline.logits[285:], plain_windows(net, frames[280:])[5:])
    part = model.timeline(film(300), start_seconds=4, end_seconds=5)
    assert_close(part.logits, timeline.logits[100:125])
    assert "0.8 s, so it is slid" in model.predict(film(300)).notes[0]
    assert capsys.readouterr().err.count("slid") == 1


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        ("small_video", Sampler(fps=25)),
        ("v3d_dw18", Sampler("video", frames=4)),
        ("r3d50", Sampler("clip", frames=8, stride=2)),
        ("bagnet9", Sampler("hybrid", frames=8, stride=2, units=2)),
    ],
)
@pytest.mark.parametrize("count", [3, 120, 131])
def test_sliding_over_a_stream_equals_sliding_over_a_file(
    name, sampler, count, lively, film, footage
):
    model = model_of(lively(name), sampler=sampler, clip_seconds=0.8)
    seconds, logits = joined(model.stream(footage(count), fps=25))
    timeline = model.timeline(film(count))
    assert_close(seconds, timeline.seconds)
    assert_close(logits, timeline.logits)
    assert np.diff(seconds).min(initial=0) >= 0
    assert np.diff([0, *seconds, count / 25]).max() < 0.8


@pytest.mark.parametrize("fps", [10, 25, 60])
@pytest.mark.parametrize(
    ("name", "options", "chunk"),
    [
        ("small17", {"appearance": True}, 1),
        ("small33", {}, 6),
        ("bagnet9", {}, 1),
        ("small_video", {}, 1),
    ],
)
def test_a_stream_keeps_its_stated_delay(name, options, chunk, fps, lively, film, footage):
    model, taken = model_of(lively(name, **options), clip_seconds=0.4), 0

    def camera():
        nonlocal taken
        buffer = np.empty((16, 16, 3), np.uint8)
        for frame in footage(2 * fps):
            taken += 1
            buffer[:] = frame
            yield buffer

    live = model.stream(camera(), fps, chunk_frames=chunk)
    chunks, delays = zip(*((c, taken / fps - c.seconds[0]) for c in live), strict=True)
    assert live.delay_seconds - 0.15 < max(delays) <= live.delay_seconds
    assert_close(joined(chunks)[1], model.timeline(film(2 * fps, fps=fps)).logits)


def test_a_stream_with_an_order_gives_a_files_scores_within_its_delay(lively, film, footage):
    order, taken = Order(0.5, ({0: 9, 1: 2}, {0: 2, 1: 9}) * 3), []
    plain = {"clip_seconds": 0.8, "multi_label": True, "from_segments": True}
    model = model_of(lively("small_video"), order=order, **plain)
    live = model.stream((taken.append(1) or each for each in footage(131)), chunk_frames=1)
    chunks, delays = zip(*((c, len(taken) / 25 - c.seconds[0]) for c in live), strict=True)
    assert live.delay_seconds - 0.3 < max(delays) <= live.delay_seconds
    logits = model.timeline(film(131)).logits
    assert_close(joined(chunks)[1], logits)
    unordered = model_of(lively("small_video"), **plain).timeline(film(131)).logits
    assert abs(logits - unordered).max() > 0.1


def test_a_stream_refuses_what_it_cannot_place_or_read(lively, footage):
    with pytest.raises(InputError, match="fps"):
        model_of(lively("small9"), sampler=Sampler()).stream(footage(3))
    with pytest.raises(InputError, match="clip_seconds"):
        model_of(lively("small9"), sampler=Sampler("video")).stream(footage(3), 25)
    with pytest.raises(InputError, match="uint8 RGB"):
        next(model_of(lively("small9")).stream(footage(3) / 255))
    assert list(model_of(lively("small9")).stream([])) == []


def write_at_times(path, frames, milliseconds):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264rgb", 25, {"qp": "0", "preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 16, 16, "rgb24"
        stream.codec_context.time_base = Fraction(1, 1000)
        for rgb, time in zip(frames, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts = int(time)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def test_the_same_footage_at_any_rate_gives_the_same_segments(lively, footage, tmp_path):
    scene = footage(75)
    gaps = np.random.default_rng(1).integers(4, 21, 400)
    times = [0, *(time for time in gaps.cumsum() if time < 2960), 2960]
    write_video(tmp_path / "25.mp4", scene, 25, lossless=True)
    write_video(tmp_path / "60.mp4", scene[np.arange(180) * 25 // 60], 60, lossless=True)
    write_at_times(tmp_path / "varying.mkv", scene[np.array(times) // 40], times)
    model = model_of(lively("small17"))
    first, *others = (model.timeline(path) for path in sorted(tmp_path.iterdir()))
    rules = SegmentRules(tuple(np.quantile(first.scores, 0.6, axis=0)))
    segments = [astuple(each)[:3] for each in find_segments(first, rules, 3.0)]
    assert first.logits.std(0).max() > 0.01 and len(segments) > 3
    for other in others:
        assert [astuple(each)[:3] for each in find_segments(other, rules, 3.0)] == segments
        assert_close(other.seconds, first.seconds)
        assert_close(other.logits, first.logits)


def test_stored_frames_are_placed_by_their_timestamps(lively, footage, tmp_path):
    write_at_times(tmp_path / "v.mkv", footage(6), [0, 40, 80, 1080, 1120, 1160])
    model = model_of(lively("v3d_dw18"), sampler=Sampler())
    assert_close(model.timeline(tmp_path / "v.mkv").seconds[:5], [0.02, 0.06, 0.1, 1.1, 1.14])
    part = model.timeline(tmp_path / "v.mkv", start_seconds=0.5, end_seconds=1.12)
    assert_close(part.seconds, [1.1])


def test_the_maximum_of_features_is_exact_and_its_timeline_says_that_it_is_not(
    lively, film, footage
):
    net = lively("bagnet9", pooling="feature_max")
    model = model_of(net)
    assert_close(model.logits(film(300)), plain_logits(net, footage(300)))
    assert model.predict(film(40)).notes == ()
    with model.scan(film(40)) as scan:
        assert "approximate" in scan.notes[0]


def test_memory_does_not_grow_with_the_video(lively, film):
    model, peaks = model_of(lively("small9")), []
    for path in film(600), film(600), film(1800):
        source.probe(path)
        tracemalloc.start()
        model.logits(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.3 * 1200 * 16 * 16 * 3


def test_a_second_model_with_the_same_extractors_decodes_nothing(lively, film, decoded, tmp_path):
    cache, nets = FrameCache(tmp_path), [lively(n, paths=("flow",)) for n in ("small9", "small33")]
    expected = model_of(nets[1]).timeline(film(300)).logits
    model_of(nets[0], cache).logits(film(300))
    decoded.clear()
    assert_close(model_of(nets[1], cache).timeline(film(300)).logits, expected)
    assert decoded == [299]  # The longer span repeats the last frame further.
    decoded.clear()
    model_of(nets[1], cache, view=View(20, 16)).logits(film(300))
    assert decoded == list(range(300))


def test_vectors_that_leave_the_store_during_a_scan_are_made_again(lively, film, tmp_path):
    model = model_of(lively("small9"), FrameCache(tmp_path))
    expected = model.timeline(film(600)).logits
    with model.scan(film(600)) as scan:
        first = next(scan)
        for entry in tmp_path.rglob("*.vidspan"):
            entry.unlink()
        assert_close(scan.timeline([first]).logits, expected)


def test_scans_carry_on_past_a_broken_file_and_leave_no_thread(lively, film, tmp_path):
    model, before = model_of(lively("small9")), set(threading.enumerate())
    videos = [film(40), tmp_path / "missing.mp4", film(300), film(300)]
    scans = model.arena_scans((([LabelledVideo(v, ())], None) for v in videos), timeline=True)
    assert_close(next(scans)[0].logits(), model.logits(film(40)))
    assert next(scans)[0].path == videos[1]
    (abandoned,) = next(scans)
    next(abandoned)
    scans.close()
    assert set(threading.enumerate()) <= before
    with pytest.raises(VidspanError, match="not read to its end"):
        abandoned.prediction()


def test_scores_that_are_not_numbers_are_refused(lively, film):
    net = lively("small1", 1)
    net.fc.bias.data[0] = np.nan
    with pytest.raises(InputError, match="diverged"):
        model_of(net, classes=("a",)).predict(film(3))


def test_bf16_gives_nearly_the_scores_of_float32(lively, film):
    exact, rough = (
        Classifier(lively("bagnet9"), SPEC, "cpu", precision).timeline(film(20)).logits
        for precision in ("float32", "bf16")
    )
    assert 0 < np.abs(exact - rough).max() < 0.1
