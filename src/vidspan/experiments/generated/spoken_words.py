"""Videos spliced from the words of GRID's sentences (Cooke, Barker, Cunningham and Shao, 2006).

A sentence has six words: a command, a colour, a preposition, a letter, a digit and an adverb.
Each word that is used is stretched to the same number of frames, as a sub-action of known length.
A frame shows its difference from the sentence's mean picture, since the lips' movement is faint
beside the face. That tells a model nothing about the order of frames.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from vidspan.errors import InputError
from vidspan.experiments.generated.example import FPS, Example
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.readers import read_labels
from vidspan.video.cache import FrameCache
from vidspan.video.decode import count_frames
from vidspan.video.view import View

WORD_FRAMES = 16
_GAIN = 4
_COLOUR, _LETTER, _DIGIT, _ADVERB = 1, 3, 4, 5
_COLOURS = ("blue", "green", "red", "white")
_Word = tuple[LabelledVideo, int]
"""A sentence, and a place in it."""


def read_sentences(folder: Path) -> list[LabelledVideo]:
    """Those of `words.csv`, which has a row for each word and none for silence."""
    if not (table := folder / "words.csv").is_file():
        raise InputError(
            f"There is no words.csv in {folder}. It needs the columns video, start, end, label and "
            "split, with a row for each word."
        )
    sentences = read_labels(table)
    for each in sentences:
        words, problem = _words(each), each.fault
        if len(words) != 6 or words[_COLOUR].label not in _COLOURS:
            problem = problem or "is not a sentence of six words, of which the second is a colour"
        elif each.split not in ("train", "test"):
            problem = problem or "needs the split train or test"
        elif not each.path.exists():
            problem = problem or "is missing"
        if problem:
            raise InputError(each.with_origin(f"{each.name} {problem}") + ".")
    for split in "train", "test":
        if len({_colour(each) for each in sentences if each.split == split}) < 2:
            raise InputError(
                f"{table} needs sentences of two or more colours in the split {split}."
            )
    return sentences


def word_order(sentences: Sequence[LabelledVideo], size: int) -> list[Example]:
    """A sentence's colour and then its adverb, which `test_reordered` swaps. The label is the pair.

    They are not neighbours in the sentence, so either order has a cut in the middle.
    """
    examples = []
    for split, step in ("train", 1), ("test", 1), ("test_reordered", -1):
        for number, each in enumerate(one for one in sentences if split.startswith(f"{one.split}")):
            words = [(each, _COLOUR), (each, _ADVERB)]
            examples.append(
                Example(split, number, _label(words), partial(_splice, words[::step], size))
            )
    return examples


def distant_words(sentences: Sequence[LabelledVideo], size: int, repeats: int) -> list[Example]:
    """A colour, a letter, a digit and another colour. The label is the two colours, in order.

    The last two words come from another sentence of the same split. Each training sentence starts
    `repeats` videos, and each test sentence one.
    """
    examples, rng = [], np.random.default_rng(0)
    for split, times in ("train", repeats), ("test", 1):
        of_split = [each for each in sentences if each.split == split]
        others = {name: [each for each in of_split if _colour(each) != name] for name in _COLOURS}
        for number, first in enumerate(of_split * times):
            last = (choices := others[_colour(first)])[rng.integers(len(choices))]
            words = [(first, _COLOUR), (first, _LETTER), (last, _DIGIT), (last, _COLOUR)]
            label = _label([words[0], words[-1]])
            examples.append(Example(split, number, label, partial(_splice, words, size)))
    return examples


def _words(sentence: LabelledVideo) -> list[Segment]:
    return sorted(sentence.segments or (), key=lambda word: word.start_seconds)


def _colour(sentence: LabelledVideo) -> str:
    return _words(sentence)[_COLOUR].label


def _label(words: Sequence[_Word]) -> str:
    return "_".join(_words(sentence)[place].label for sentence, place in words)


def _splice(words: Sequence[_Word], size: int) -> np.ndarray:
    cache, shares, parts = FrameCache(), (np.arange(WORD_FRAMES) + 0.5) / WORD_FRAMES, []
    for sentence, place in words:
        word, view = _words(sentence)[place], View(size, size, "stretch", sentence.crop)
        seconds = word.start_seconds + shares * (word.end_seconds - word.start_seconds)
        count = count_frames(cache.info(sentence.path), FPS)
        frames = cache.read(sentence.path, view, FPS, np.arange(count))
        parts.append(frames[(seconds * FPS).astype(int).clip(0, count - 1)] - frames.mean(0))
    return np.rint(128 + _GAIN * np.concatenate(parts)).clip(0, 255).astype(np.uint8)
