import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.plots import class_colours, short_names
from vidspan.plots.still import still_figure
from vidspan.video.view import Crop


def test_twenty_classes_differ_in_colour_in_whatever_order_they_come():
    names = [f"G{number}" for number in range(20)]
    assert len({*class_colours(names).values()}) == 20
    assert class_colours(names) == class_colours(names[::-1] * 2)
    assert len(class_colours(map(str, range(45)))) == 45


def test_a_class_keeps_its_colour_beside_others():
    alone = {name: class_colours([name])[name] for name in ("groom", "rear", "walk")}
    assert class_colours(alone) == alone


def test_long_names_keep_the_word_that_differs():
    names = [
        f"grooming of the flank with the {side} paw while sitting" for side in ("left", "right")
    ]
    left, right, brief = short_names([*names, "rear"])
    assert ("left" in left, "right" in right, brief) == (True, True, "rear")
    assert max(len(left), len(right)) < 40


@settings(max_examples=50)
@given(st.sets(st.lists(st.sampled_from(["a" * 20, "b", " c"]), max_size=8).map("".join)))
def test_names_that_differ_are_shown_differently(names):
    assert len({*short_names(names)}) == len(names)


def test_the_axes_of_a_still_are_in_the_videos_own_pixels():
    figure = still_figure(np.zeros((50, 100, 3), np.uint8), 400, 200, {Crop(300, 20, 50, 60): "$a"})
    (axes,) = figure.axes
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 400), (200, 0))
    assert axes.patches[0].get_bbox().bounds == (300, 20, 50, 60)
    assert axes.texts[0].get_text() == "$a: 300,20,50,60"
