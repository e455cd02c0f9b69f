import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from vidspan import InputError, ReadOptions, VideoDataset, create_model, load, save_model


@pytest.fixture(scope="module")
def root(tmp_path_factory, flat_video):
    """Frame k has the grey level k, plus 100 in the second video and 200 in the third."""
    root = tmp_path_factory.mktemp("data")
    flat_video(root / "train" / "cat" / "a.mp4", range(40))
    flat_video(root / "train" / "dog" / "b.mp4", range(100, 103), size=(24, 32))
    flat_video(root / "test" / "dog" / "c.mp4", range(200, 220))
    return root


def levels(clip):
    """The red of each frame's middle, with ImageNet's normalisation undone."""
    middle = clip[0, :, clip.shape[2] // 2, clip.shape[3] // 2]
    return ((middle * 0.229 + 0.485) * 255).round().int().tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"frames": 4}, [8, 9, 10, 11]),
        ({"frames": 2, "fps": 5}, [9, 11]),
        ({"sampler": "video", "frames": 4}, [2, 7, 12, 17]),
        ({"sampler": "clip", "frames": 3, "stride": 4}, [5, 9, 13]),
        ({"sampler": "hybrid", "frames": 2, "units": 2}, [4, 5, 14, 15]),
    ],
)
def test_test_clips_are_centred_and_classes_count_over_all_splits(root, options, expected):
    [(clip, target)] = VideoDataset(root, "test", size=(16, 12), **options)
    assert clip.shape == (3, len(expected), 12, 16)
    assert levels(clip) == [200 + number for number in expected]
    assert target == 1


def test_training_clips_follow_torchs_seed(root):
    dataset = VideoDataset(root, size=8, frames=4)

    def draw(seed):
        torch.manual_seed(seed)
        return [levels(dataset[0][0]) for _ in range(5)]

    clips = draw(0)
    assert clips == draw(0) != draw(1)
    assert len({clip[0] for clip in clips}) > 1
    assert all(clip == list(range(clip[0], clip[0] + 4)) for clip in clips)


def test_a_worker_started_by_spawn_gives_batches_of_unlike_videos(root):
    dataset = VideoDataset(root, size=8, frames=4, training=False)
    [(clips, targets)] = DataLoader(dataset, 2, num_workers=1, multiprocessing_context="spawn")
    assert list(map(levels, clips)) == [[18, 19, 20, 21], [100, 101, 102, 102]]
    assert targets.tolist() == [0, 1]


def test_a_transform_comes_before_normalising(root):
    [(clip, _)] = VideoDataset(root, "test", size=8, frames=2, transform=lambda clip: 1 - clip)
    assert levels(clip) == [255 - 209, 255 - 210]


def test_several_labels_in_a_given_order_and_each_videos_own_crop(root, tmp_path):
    cat, dog = root / "train/cat/a.mp4", root / "test/dog/c.mp4"
    table = tmp_path / "labels.csv"
    table.write_text(f"video,label,crop\n{dog},x,\n{dog},y,\n{cat},y,0 0 24 24\n", "utf-8")
    dataset = VideoDataset(table, size=8, frames=1, training=False, classes=["z", "y", "x"])
    assert dataset.paths == [dog, cat]
    assert [target.tolist() for _, target in dataset] == [[0, 1, 1], [0, 1, 0]]
    has_bars = [bool(clip[0].min() < clip[0].max()) for clip, _ in dataset]
    assert has_bars == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "tset"}, "Did you mean 'test'"),
        ({"fit": "strech"}, "Did you mean 'stretch'"),
        ({"classes": ["cat", "dogs"]}, "b.mp4: Unknown class 'dog'"),
        ({"classes": ["cat", "dog", "cat"]}, "same name"),
        ({"crop": (0, 0, 30, 20)}, "b.mp4: the crop 0,0,30,20 reaches outside"),
        ({"size": 0}, "cannot be scaled"),
    ],
)
def test_bad_options_are_refused_at_once(root, options, message):
    with pytest.raises(InputError, match=message):
        VideoDataset(root, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,label\na.mp4,x\ngone.mp4,y\n", "gone.mp4: missing"),
        ("video,start,end,label\na.mp4,1,0,x\n", "reversed"),
    ],
)
def test_no_video_is_left_out_or_mislabelled(tmp_path, flat_video, text, message):
    flat_video(tmp_path / "a.mp4", range(20))
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        VideoDataset(tmp_path / "labels.csv")


def test_a_folder_of_frames_plays_at_the_given_rate(tmp_path):
    (tmp_path / "cat" / "a").mkdir(parents=True)
    for number in range(10):
        Image.new("L", (8, 8), number).save(tmp_path / "cat" / "a" / f"{number}.png")
    read = ReadOptions(video_fps=5)
    [(clip, _)] = VideoDataset(tmp_path, size=8, frames=2, fps=1, training=False, read=read)
    assert levels(clip) == [2, 7]


def test_a_segments_clip_stays_within_it_and_within_the_scored_time(root, tmp_path):
    video, table = root / "train" / "cat" / "a.mp4", tmp_path / "labels.csv"
    rows = ["0.5,0.7,dig", "1,2.8,rear", "0,2,[scored]"]
    table.write_text("video,start,end,label,day\n" + "".join(f"{video},{r},3\n" for r in rows))
    dataset = VideoDataset(table, frames=4, size=8, training=False)
    assert [(levels(clip), int(target)) for clip, target in dataset] == [
        ([5, 6, 6, 6], 0),
        ([13, 14, 15, 16], 1),
    ]
    drawn = VideoDataset(table, frames=2, size=8, fps=5)
    assert {level for _ in range(30) for level in levels(drawn[1][0])} == {11, 13, 15, 17, 19}

    with_gaps = VideoDataset(table, frames=2, size=8, background=True)
    assert [target.tolist() for _, target in with_gaps] == [[0, 0], [1, 0], [0, 0], [0, 1]]
    assert with_gaps.to_pandas()[["day", "start", "end"]].to_numpy().tolist()[2] == ["3", 0.7, 1]


def test_segments_that_overlap_give_several_labels(root, tmp_path):
    video, table = root / "train" / "cat" / "a.mp4", tmp_path / "labels.csv"
    table.write_text(f"video,start,end,label\n{video},0,3,walk\n{video},1,2,sniff\n")
    assert [target.tolist() for _, target in VideoDataset(table, size=8)] == [[0, 1], [1, 1]]


def test_a_model_gives_the_preprocessing_that_is_not_given(root, tmp_path):
    options = {"size": (16, 12), "fit": "stretch", "fps": 5, "sampler": "video", "frames": 3}
    stated = VideoDataset(root, "test", classes=["dog", "cat"], **options)
    save_model(create_model("small9", 2), tmp_path, stated)
    for model in tmp_path, load(tmp_path):
        taken = VideoDataset(root, "test", model=model)
        assert taken.classes == ("dog", "cat") and torch.equal(taken[0][0], stated[0][0])
    assert VideoDataset(root, "test", model=tmp_path, frames=2)[0][0].shape == (3, 2, 12, 16)
