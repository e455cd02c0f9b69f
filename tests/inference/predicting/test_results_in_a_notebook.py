import numpy as np
import pandas
import pytest

import vidspan

RIGHT = (16, 0, 16, 16)


@pytest.mark.parametrize("fps", [10, 60])
def test_an_array_is_scored_as_its_file_is(model, film, footage, fps):
    frames, path = footage(40, 32), film(40, 32, fps=fps)
    expected = model.timeline(path, crop=RIGHT)
    for given in frames, list(frames):
        assert np.array_equal(model.timeline(given, crop=RIGHT, fps=fps).logits, expected.logits)
    assert np.array_equal(model.timeline(frames[:, :, 16:], fps=fps).logits, expected.logits)
    result = vidspan.predict(model, [frames, path], video_fps=fps, crop=RIGHT)
    of_array, of_file = result.segments.values()
    assert of_array == of_file != []


def test_a_classifier_takes_the_rows_of_a_data_frame(model):
    given = pandas.DataFrame({"video": "day1.mp4", "arena": [*"rx"], "crop": [RIGHT, "wide"]})
    answer = model.predict(given.iloc[[0]])
    assert (answer.arena, answer.scores) == ("r", model.predict("day1.mp4", crop=RIGHT).scores)
    assert dict(answer.to_pandas()[["label", "score"]].to_numpy()) == answer.scores
    assert len(answer.plot().axes[0].texts) == len(model.classes)
    with pytest.raises(vidspan.InputError, match="index 1: A crop is four"):
        model.predict(given.iloc[[1]])


def test_what_is_no_video_is_refused(model, footage):
    for given, message in [
        (footage(3) / 255, "uint8 RGB"),
        (footage(3)[0], r"\(frames, height"),
        (pandas.DataFrame({"video": ["day1.mp4", "day2.mp4"]}), "vidspan.predict"),
    ]:
        with pytest.raises(vidspan.InputError, match=message):
            model.predict(given)


def test_a_result_is_the_table_that_its_file_holds(model):
    given = pandas.DataFrame({"video": ["day1.mp4", "<b>.mp4"], "end": 2, "subject": "<i>"})
    files = {"segments": "segments.csv", "summary": "summary.csv", "csv": "videos.csv"}
    result = vidspan.predict(model, given, **files)
    for name in "segments", "summary":
        table = result.to_pandas(name).astype({"unfamiliar": float})  # This model cannot tell.
        pandas.testing.assert_frame_equal(table, pandas.read_csv(f"{name}.csv"))
    assert result.to_pandas().equals(result.to_pandas("segments"))
    assert list(result.to_pandas("videos")) == list(pandas.read_csv("videos.csv"))
    shown = result._repr_html_()
    assert "&lt;i&gt;" in shown and "&lt;b&gt;.mp4: DataFrame, index 1" in shown
    (axes,) = result.plot().axes
    assert [name.get_text() for name in axes.get_yticklabels()] == ["day1.mp4 <i>"]


def test_a_timeline_is_a_table_and_a_plot(model):
    timeline = model.timeline("day1.mp4", start_seconds=1)
    table = timeline.to_pandas()
    assert list(table) == ["seconds", *model.classes]
    assert np.array_equal(table, np.c_[timeline.seconds, timeline.scores])
    assert f"{len(table)} windows" in timeline._repr_html_()
    assert timeline.plot().axes[0].get_xlim() == pytest.approx((1, 2.4), abs=0.08)
