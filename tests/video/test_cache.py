import errno
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from vidspan.errors import InputError
from vidspan.video import cache as cache_module
from vidspan.video.cache import BLOCK_FRAMES, FrameCache
from vidspan.video.decode import VideoError, probe, read_frames, read_stills
from vidspan.video.store import Store
from vidspan.video.view import Crop, View

VIEW = View(16, 12)
BLOCK_BYTES = BLOCK_FRAMES * 16 * 12 * 3


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def passes(monkeypatch):
    """The indices that each pass of the decoder is asked for."""
    calls, read_indices = [], cache_module.read_indices
    read_views = cache_module.read_views

    def spy(path, view, fps, indices):
        calls.append(list(indices))
        return read_indices(path, view, fps, calls[-1])

    def spy_on_views(path, fps, wanted):
        calls.append(list(wanted[0][1]))
        return read_views(path, fps, wanted)

    monkeypatch.setattr(cache_module, "read_indices", spy)
    monkeypatch.setattr(cache_module, "read_views", spy_on_views)
    return calls


def direct(path, view=VIEW, fps=None):
    return np.stack(list(read_frames(path, view, fps)))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("limit", [None, 0, 2 * BLOCK_BYTES])
def test_any_indices_give_the_decoded_frames(make_video, folder, limit):
    path, cache = make_video(frames=300), FrameCache(folder, limit)
    rng = np.random.default_rng(0)
    for view, fps in [(VIEW, None), (VIEW, 40), (View(16, 12, crop=Crop(1, 1, 32, 24)), None)]:
        frames = direct(path, view, fps)
        for indices in (rng.integers(-20, 520, 30), np.arange(120, 140), [5, 5, 6, 4], []):
            indices = np.array(indices, int)
            expected = frames[indices.clip(0, len(frames) - 1)]
            np.testing.assert_array_equal(cache.read(path, view, fps, indices), expected)
    assert limit is None or bytes_in(folder) <= limit


def test_only_the_stretches_used_are_decoded_and_only_once(make_video, folder, passes):
    path = make_video(frames=130)
    FrameCache(folder).read(path, VIEW, 250, np.arange(380, 390))
    FrameCache(folder).read(path, VIEW, 250.0, np.arange(300, 520))
    assert passes == [list(range(256, 512)), list(range(512, 640))]


def test_a_short_clip_is_decoded_in_one_pass(make_video, folder, passes):
    path, cache = make_video(frames=200), FrameCache(folder)
    for index in (150, 3):
        cache.read(path, VIEW, None, np.array([index]))
    assert passes == [list(range(200))]


def test_info_and_stills_are_remembered_on_disk(make_video, folder, monkeypatch):
    path, cache = make_video(), FrameCache(folder)
    copy = pickle.loads(pickle.dumps(cache))
    cache.info(path), cache.stills(path, VIEW, [0.9, 0.1])
    monkeypatch.setattr(cache_module, "probe", None)
    monkeypatch.setattr(cache_module, "read_stills", None)
    assert copy.info(path) == probe(path)
    expected = read_stills(path, VIEW, [0.9, 0.1])
    np.testing.assert_array_equal(copy.stills(path, VIEW, [0.9, 0.1]), expected)


def test_a_changed_video_is_noticed(make_video, folder, numbers):
    path, cache = make_video(frames=10), FrameCache(folder)
    assert numbers(cache.read(path, VIEW, None, np.array([99]))) == [9]
    make_video(frames=20)
    assert numbers(cache.read(path, VIEW, None, np.array([99]))) == [19]
    path.unlink()
    with pytest.raises(VideoError, match="does not exist"):
        cache.read(path, VIEW, None, np.array([99]))


def test_a_replaced_video_is_noticed_though_its_size_and_times_stay(
    make_video, tmp_path, folder, monkeypatch
):
    monkeypatch.setattr("vidspan.video.decode._stamp", lambda status: str(status.st_size))
    frames = tmp_path / "frames"
    frames.mkdir()
    for shade in (0, 255):
        Image.new("L", (16, 12), shade).save(frames / "1.bmp")
        file = make_video("a.y4m", np.full((1, 12, 16, 3), shade, "u1"), codec="wrapped_avframe")
        for path in frames, file:
            assert (FrameCache(folder).read(path, VIEW, None, np.array([0])) == shade).all()


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_only_the_user_may_read_the_cache(make_video, folder, tmp_path):
    def open_to_others(top):
        return {path.name for path in (top, *top.rglob("*")) if path.stat().st_mode & 0o077}

    Store(folder / "compiled", 10**6).keep("aa", b"graph")
    FrameCache(folder).read(make_video(), VIEW, None, np.arange(3))
    assert open_to_others(folder) <= {"usage.bytes", "usage.lock"}
    old, shared = (shutil.copytree(folder, tmp_path / name) for name in ("old", "shared"))
    (shared / "db").mkdir()
    (shared / "thesis.txt").write_text("mine")
    for top in old, shared:
        shelves = {entry.parent for entry in top.rglob("*.vidspan")}
        for each in top, *top.rglob("*"):
            each.chmod(0o755)
        FrameCache(top)
        assert not any(shelf.stat().st_mode & 0o077 for shelf in shelves)
    assert "old" not in open_to_others(old) and {"shared", "db"} <= open_to_others(shared)


def test_the_cache_works_without_locks(make_video, folder, passes, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    path = make_video()
    for _ in range(2):
        FrameCache(folder).read(path, VIEW, None, np.arange(30))
    assert len(passes) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: bytes(len(b)),
        lambda b: b[:-9][::-1] + b[-9:],
    ],
)
def test_half_written_or_changed_entries_are_replaced(make_video, folder, passes, spoil):
    path = make_video()
    FrameCache(folder).read(path, VIEW, None, np.arange(30))
    for entry in [entry for entry in folder.rglob("*") if entry.is_file()]:
        entry.write_bytes(spoil(entry.read_bytes()))
    for _ in range(2):
        frames = FrameCache(folder).read(path, VIEW, None, np.arange(30))
        np.testing.assert_array_equal(frames, direct(path))
    assert len(passes) == 2


def test_no_changed_byte_of_any_entry_changes_what_is_read(make_video, folder):
    path, view = make_video("a.mjpeg", 4, codec="mjpeg", pix_fmt="yuvj420p"), View(2, 2)

    def read():
        cache = FrameCache(folder)
        parts = [cache.read(path, view, None, np.array(rows)) for rows in ([1, 2], [3, 0])]
        parts.append(cache.stills(path, view, [0.1, 0]))
        return np.concatenate(parts).tolist(), cache.info(path), cache.info(path).notes

    expected = read()
    entries = {entry: entry.read_bytes() for entry in folder.glob("*/*")}
    assert len(entries) == 4
    for entry, whole in entries.items():
        for place in range(0, len(whole), 3):
            entry.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            assert read() == expected


def test_an_entry_under_another_ones_name_is_not_used(make_video, folder):
    path, indices = make_video(frames=256), np.arange(256)
    FrameCache(folder).read(path, VIEW, None, indices)
    first, second = sorted(folder.glob("*/*-?.vidspan"))
    second.write_bytes(first.read_bytes())
    np.testing.assert_array_equal(FrameCache(folder).read(path, VIEW, None, indices), direct(path))


def test_nothing_is_reused_at_another_assumed_rate(make_video, folder, numbers):
    path = make_video("a.mjpeg", 50, codec="mjpeg", pix_fmt="yuvj420p")
    cache = FrameCache(folder)
    for fps, at_half_a_second in (None, 12), (50, 25), (None, 12):
        view = View(64, 48, video_fps=fps)
        for each in cache, FrameCache(folder):
            assert each.info(path, fps).fps == (fps or 25)
            assert each.info(path, fps).notes == probe(path, video_fps=fps).notes != ()
            assert numbers(each.read(path, view, 1, np.array([0]))) == [at_half_a_second]
            assert numbers(each.stills(path, view, [0.5])) == [at_half_a_second]


def test_the_least_recently_used_goes_first_and_other_files_stay(folder):
    store = Store(folder, 10 * 4096)
    for age in range(10):
        store.put(f"aa{age}", bytes(4000))
        os.utime(folder / "aa" / f"aa{age}.vidspan", (age, age))
    (folder / "aa" / "thesis.txt").write_text("mine")
    (folder / "aa" / ".partial-1.vidspan").write_text("from a killed run")
    with store.open("aa0"):
        pass
    store.put("bb", bytes(4000))
    kept = {path.stem for path in folder.glob("*/*")}
    assert kept == {"thesis", "bb", "aa0", *(f"aa{age}" for age in range(3, 10))}


def test_the_folder_is_not_listed_at_every_write(folder, monkeypatch):
    listings, evict = [], Store._evict
    monkeypatch.setattr(Store, "_evict", lambda *args: listings.append(0) or evict(*args))
    for number in range(200):
        Store(folder, 100 * 4096).put(f"aa{number}", bytes(4000))
    assert len(listings) <= 12 and bytes_in(folder) <= 100 * 4096


def test_an_unwritable_folder_costs_only_speed_and_is_said_once(make_video, folder, capsys):
    folder.write_text("a file where the folder should be")
    path, cache = make_video(), FrameCache(folder)
    for _ in range(2):
        np.testing.assert_array_equal(cache.read(path, VIEW, None, np.arange(30)), direct(path))
    assert capsys.readouterr().err.count("Cannot write") == 1


def test_processes_and_threads_share_a_cache_that_is_too_small(make_video, folder):
    path, cache = make_video(frames=130), FrameCache(folder, 3 * BLOCK_BYTES)
    frames = direct(path, fps=150)
    requests = np.random.default_rng(0).integers(0, len(frames), (24, 2))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as process, ThreadPoolExecutor(2) as threads:
        process.submit(cache.info, path).result()
        reads = [
            pool.submit(cache.read, path, VIEW, 150, indices)
            for pool, indices in zip([process, threads] * 12, requests, strict=True)
        ]
        np.testing.assert_array_equal([read.result() for read in reads], frames[requests])
    assert bytes_in(folder) <= 3 * BLOCK_BYTES


def test_settings_come_from_the_environment(folder, monkeypatch):
    monkeypatch.setenv("VIDSPAN_CACHE", str(folder))
    monkeypatch.setenv("VIDSPAN_CACHE_GB", "0.5")
    assert (FrameCache().folder, FrameCache().limit_bytes) == (folder, 500_000_000)
    monkeypatch.setenv("VIDSPAN_CACHE_GB", "lots")
    with pytest.raises(InputError, match="VIDSPAN_CACHE_GB"):
        FrameCache()


def test_each_way_of_fitting_has_its_own_entries(make_video, folder):
    path, cache = make_video(frames=2), FrameCache(folder)
    for view in View(16, 16, "pad"), View(16, 16, "stretch"):
        np.testing.assert_array_equal(cache.read(path, view, None, [0, 1]), direct(path, view))


def test_other_views_are_stored_from_the_same_decoding(make_video, folder, passes, monkeypatch):
    path, cache = make_video(frames=20), FrameCache(folder)
    left, right = (View(16, 12, crop=Crop(x, 0, 32, 48)) for x in (0, 32))
    cache.read(path, left, None, np.arange(3), [right])
    for view in left, right:
        assert np.array_equal(cache.read(path, view, None, np.arange(20)), direct(path, view))
    assert len(passes) == 1
