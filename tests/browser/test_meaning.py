"""Random keys, clicks, undos, reloads and restarts, against a plain model of what they mean.

The model knows frames and sets, and nothing of rows. Where the user would look at the page to see
what happened, as after a jump to the next bout, it reads the page too.
"""

import os
import random
import re
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from vidspan.labels.readers import read_labels, read_study

FRAMES, FPS, STEPS = 60, 10, 250
SEEDS = range(int(os.environ.get("VIDSPAN_SEEDS", 1)))
PREDICTED = [(5, 15, "a"), (10, 20, "b"), (40, 50, "a")]
SELECTED = re.compile(
    r"(Bout|Point|Prediction) selected(?:The model sees )?(\w+) \D+0:(\d+.\d+)(?: to 0:(\d+.\d+))?"
)
SEEN = """() => {
    const text = (selector) => document.querySelector(selector).textContent;
    const names = ["#mode", "#frame", "#recordings [aria-current=true] .whole", "#subject"];
    return names.map(text);
}"""


class Bout(NamedTuple):
    first: int
    after: int
    label: str
    source: str = ""

    @property
    def frames(self):
        return {*range(self.first, max(self.after, self.first + 1))}


@dataclass
class Recording:
    """One subject in one video. The class "" stands for those that are yet to be named."""

    bouts: list = field(default_factory=list)
    confirmed: dict = field(default_factory=lambda: defaultdict(set))
    absent: dict = field(default_factory=lambda: defaultdict(set))

    def scored(self, label):
        present = (bout.frames for bout in self.bouts if bout.label == label)
        return self.confirmed[label].union(self.absent[label], *present)

    def remove(self, bout):
        self.bouts.remove(bout)
        self.absent[bout.label] -= bout.frames

    def add(self, new):
        """It joins those of its class that it reaches into."""
        is_point = new.first == new.after
        likes = [b for b in self.bouts if b.label == new.label and (b.first == b.after) == is_point]
        likes = [bout for bout in likes if bout.frames & new.frames]
        first, after = min(b.first for b in (*likes, new)), max(b.after for b in (*likes, new))
        self.bouts = [bout for bout in self.bouts if bout not in likes]
        self.bouts.append(joined := new._replace(first=first, after=after))
        return joined


class User:
    """Does things at random, and notes in `meant` what the table should then say."""

    def __init__(self, review, tab, seed, meant):
        self.review, self.tab, self.rng, self.meant = review, tab, random.Random(seed), meant
        self.done, self.undone, self.log = [], [], []
        self.forget()

    def press(self, keys):
        self.log.append(keys)
        self.tab.press(keys)

    def run(self, *deeds):
        for step in range(STEPS):
            before, summary = deepcopy(self.meant), self.summary()
            deed = self.rng.choice([*deeds, *[self.undo] * 3, self.redo])
            self.log.append(f"({deed.__name__})")
            deed()
            if deed not in (self.undo, self.redo) and self.summary() != summary:
                self.done, self.undone = [*self.done, before], []
            self.look()
            if step % 50 == 49:
                self.leave(is_restart=step % 100 == 49)
            if step % 5 == 4:
                self.tab.saved()
                assert self.stored() == self.expected(), " ".join(self.log[-60:])

    def undo(self):
        self.press("Control+z")
        self.turn(self.done, self.undone)

    def redo(self):
        self.press("Control+y")
        self.turn(self.undone, self.done)

    def turn(self, source, target):
        if source:
            target.append(self.meant)
            self.meant = source.pop()
            self.turned(target[-1])

    def leave(self, is_restart):
        """After a restart, the last edit has only the browser to carry it to the new port."""
        self.log.append(f"(left, restart: {is_restart})")
        if is_restart:
            self.review.kill()
            self.edit_anyhow()
            self.tab.page.close()
            self.review.port = 0
            self.tab = self.review.start()
        else:
            self.tab.page.reload()
        self.done, self.undone = [], []
        self.forget()


class BoutMarker(User):
    """`focus` is None, or a kind with a bout. A stretch is a bout without a class."""

    def forget(self):
        self.tab.shows(0)
        self.tab.has_predictions(1)
        self.focus, self.watched = None, defaultdict(set)
        self.look()

    def look(self):
        expect(self.tab("#mode")).not_to_have_text("No picture")
        mode, frame, self.video, subject = self.tab.page.evaluate(SEEN)
        self.frame, self.subject = int(frame.split()[-1]), subject.partition(": ")[2]
        words = {"begun": "begun", "stretch": "marked", "bout": "(Bout|Point) selected"}
        words |= {"prediction": "Prediction", None: "Nothing"}
        assert re.search(words[self.kind], mode), " ".join(self.log[-60:])

    kind = property(lambda self: self.focus and self.focus[0])
    classes = property(lambda self: self.meant["classes"])
    here = property(lambda self: self.meant["labels"][self.video, self.subject])

    def summary(self):
        labels = self.meant["labels"].items()
        confirmed = {
            (k, c, f) for k, part in labels for c in ("", *self.classes) for f in part.confirmed[c]
        }
        return self.expected(), confirmed

    def expected(self):
        labels = self.meant["labels"].items()
        bouts = sorted((*key, *bout) for key, part in labels for bout in part.bouts)
        scored = {(*key, c): part.scored(c) for key, part in labels for c in self.classes}
        return self.classes[:], bouts, {key: frames for key, frames in scored.items() if frames}

    def stored(self):
        classes, bouts, scored = self.tab("#classes .whole").all_inner_texts(), [], {}
        # Readers know only the classes that a table names, so another video names them all.
        table, copy = self.review.table, self.review.table.with_name("copy.csv")
        text = table.read_text() if table.exists() else "video,start,end,label"
        copy.write_text(text + "".join(f"\nother.mp4,0,1,{name}" for name in classes))
        for observation in read_study(copy).observations:
            if observation.videos[0].path.stem == "other":
                continue
            for part in observation.recordings:
                key = observation.videos[0].path.name, part.subject
                for e in part.events:
                    times = (round(t * FPS) for t in (e.start_seconds, e.end_seconds))
                    bouts.append((*key, *times, e.label, dict(e.columns).get("source", "")))
                for label in classes:
                    scored[*key, label] = frames_in(part.scored) - frames_in(
                        part.unknown.get(label, ())
                    )
        return classes, sorted(bouts), {key: frames for key, frames in scored.items() if frames}

    def read_selection(self):
        hint = self.tab("#hints p").text_content()
        found = SELECTED.search(hint)
        if not found:
            return None
        times = (round(float(t or found[3]) * FPS) for t in found.groups()[2:])
        bout = Bout(*times, found[2], "model" * ("accepted" in hint))
        return ("prediction", bout, bout) if found[1] == "Prediction" else ("bout", bout)

    def step(self):
        way, count = self.rng.choice([1, 1, 1, -1]), self.rng.randint(1, 6)
        self.press(f"Arrow{'Right' if way > 0 else 'Left'}*{count}")
        last = min(max(self.frame + way * count, 0), FRAMES - 1)
        if self.kind != "prediction":
            self.watched[self.video] |= {*range(min(self.frame, last), max(self.frame, last) + 1)}

    def jump(self):
        if self.rng.random() < 0.5:
            self.press(self.rng.choice(["Shift+ArrowRight", "Shift+ArrowLeft", "Home", "End"]))
        else:
            self.tab.page.mouse.click(*self.tab.at(self.rng.uniform(0, 6), -1, 6))

    def play(self):
        if self.kind in (None, "bout", "begun") and self.frame < FRAMES - 1:
            first, self.focus = self.frame, self.focus if self.kind == "begun" else None
            self.press("Space")
            self.tab.page.wait_for_timeout(self.rng.randint(0, 400))
            self.press("ArrowRight")
            self.look()
            self.watched[self.video] |= {*range(first, self.frame + 1)}

    def select(self):
        if self.rng.random() < 0.7:
            self.press(self.rng.choice(["ArrowDown", "ArrowUp"]))
            is_new = self.kind != "begun" and (found := self.read_selection())
            # At the last prediction, the one whose edge was moved stays selected.
            if is_new and not (self.kind == "prediction" and found[1] == self.focus[1]):
                self.focus = found
        else:
            self.tab.page.mouse.click(
                *self.tab.at(self.rng.uniform(0, 6), self.rng.randrange(len(self.classes)), 6)
            )
            self.focus = self.focus if self.kind == "begun" else self.read_selection()

    def drag(self):
        first, last = sorted(self.rng.sample(range(FRAMES), 2))
        lane = self.rng.randrange(len(self.classes))
        near = (
            b
            for (v, _), part in self.meant["labels"].items()
            if v == self.video
            for b in part.bouts
        )
        if any(b.label == self.classes[lane] and b.first - 1 <= first <= b.after for b in near):
            return
        self.tab.drag(*(self.tab.at((frame + 0.5) / FPS, lane, 6) for frame in (first, last)))
        if self.kind != "begun":
            self.here.add(Bout(first, last + 1, self.classes[lane]))
            self.focus = None

    def use_class(self):
        label = self.rng.choice(self.classes)
        match self.rng.randrange(6):
            case 0:
                self.press("l")
                self.tab.answer(label)
            case 1:
                self.tab("#classes kbd").nth(self.classes.index(label)).click()
            case _:
                self.press(str(self.classes.index(label) + 1))
        bout, frame = self.focus and self.focus[1], self.frame
        if self.kind is None:
            self.focus = "begun", Bout(frame, frame, label)
        elif self.kind == "begun" and bout.label in (None, label):
            self.end(label)
        elif self.kind == "begun":
            if frame > bout.first:
                self.here.add(bout._replace(after=frame))
            self.focus = "begun", Bout(max(frame, bout.first), frame, label)
        elif self.kind == "stretch":
            self.here.add(bout._replace(label=label))
            self.focus = None
        elif self.kind == "bout":
            self.change(label=label)
        else:
            self.judge(label)

    def end(self, label):
        first, last = sorted([self.focus[1].first, self.frame])
        self.focus = None if label else ("stretch", Bout(first, last + 1, None))
        if label:
            self.here.add(Bout(first, last + 1, label))

    def change(self, **changes):
        kind, bout, *more = self.focus
        new = bout._replace(**changes)
        if kind == "bout" and new != bout:
            self.here.remove(bout)
            new = self.here.add(new._replace(source=""))
        self.focus = kind, new, *more

    def judge(self, label):
        _, bout, proposed = self.focus
        if (bout, label) == (proposed, proposed.label):
            free = sorted(bout.frames - self.here.scored(label))
            starts, ends = ([f for f in free if f + way not in free] for way in (-1, 1))
            self.here.bouts += [
                Bout(a, z + 1, label, "model") for a, z in zip(starts, ends, strict=True)
            ]
        elif label:
            self.here.add(bout._replace(label=label))
        self.here.absent[proposed.label] |= proposed.frames
        self.focus = self.read_selection()

    def point(self):
        number = self.rng.randrange(len(self.classes))
        self.press(f"Shift+Digit{number + 1}")
        if self.kind in (None, "begun"):
            self.here.add(Bout(self.frame, self.frame, self.classes[number]))

    def edge(self):
        self.press(key := self.rng.choice("io"))
        bout, frame = self.focus and self.focus[1], self.frame
        if self.kind in (None, "begun"):
            if key == "i":
                self.focus = "begun", Bout(frame, frame, bout and bout.label)
            elif bout:
                self.end(bout.label)
        elif bout.first == bout.after:
            self.change(first=frame, after=frame)
        elif key == "i" and frame < bout.after:
            self.change(first=frame)
        elif key == "o" and frame >= bout.first:
            self.change(after=frame + 1)

    def verdict(self):
        self.press(key := self.rng.choice("axx"))
        if self.kind == "prediction":
            self.judge(self.focus[1].label if key == "a" else None)
        elif (self.kind, key) == ("bout", "x"):
            self.here.remove(self.focus[1])
            self.focus = None

    def confirm(self):
        self.press(key := self.rng.choice(["c", "Shift+C"] if self.kind else ["c"]))
        if self.kind in (None, "stretch"):
            frames = self.focus[1].frames if self.focus else {*self.watched[self.video]}
            for label in "", *self.classes:
                self.here.absent[label] -= frames
                part = self.here.confirmed[label]
                self.here.confirmed[label] = part | frames if key == "c" else part - frames
            self.watched[self.video] -= frames
            self.focus = None

    def escape(self):
        self.press("Escape")
        if not self.focus:
            self.watched[self.video] = set()
        self.focus = None

    def change_video(self):
        if self.rng.random() < 0.5:
            self.press("PageDown" if self.video == "one.mp4" else "PageUp")
        else:
            self.tab("#recordings li[aria-current=false]").click()
        if self.kind != "begun":
            self.focus = None

    def change_subject(self):
        if self.subject and self.kind != "begun":
            self.press("s")
            self.tab.answer(name := self.rng.choice("fm"))
            if self.kind != "bout":
                self.focus = None
            elif name != self.subject:
                self.here.remove(bout := self.focus[1])
                self.subject = name
                self.focus = "bout", self.here.add(bout._replace(source=""))

    def change_classes(self):
        """A class is added, or the last is merged into another."""
        if self.kind:
            return
        if len(self.classes) < 4:
            self.press("k")
            self.tab.answer(name := f"c{len(self.log)}")
            return self.classes.append(name)
        old, new = self.classes.pop(), self.rng.choice(self.classes)
        self.press("r")
        for text in old, new, new:
            self.tab.answer(text)
        for part in self.meant["labels"].values():
            part.absent[new] = part.scored(old) & part.scored(new)
            part.confirmed[new] &= part.confirmed[old]
            part.bouts = [*{b._replace(label=new) if b.label == old else b for b in part.bouts}]

    def undo(self):
        if self.kind == "begun":
            self.press("Control+z")
            self.focus = None
        else:
            super().undo()

    def turn(self, source, target):
        if self.kind != "begun":
            super().turn(source, target)

    def turned(self, _):
        self.focus = None

    def edit_anyhow(self):
        self.press("Escape Home 1 ArrowRight*3 1")
        self.here.add(Bout(0, 4, "a"))


def frames_in(stretches):
    return {f for f in range(FRAMES) if any(a < (f + 0.5) / FPS < z for a, z in stretches)}


@pytest.mark.parametrize("seed", SEEDS)
def test_bouts_are_as_the_user_meant(review, begin, seed):
    """Every second seed has two subjects."""
    rows = [f"@{video}.mp4,0,0.1,[scored],{name}" for video in ("one", "two") for name in "fm"]
    table = "\n".join(["video,start,end,label,subject", *rows]) if seed % 2 else None
    found = [{"start": a / FPS, "end": z / FPS, "label": c, "score": 0.9} for a, z, c in PREDICTED]
    tab = begin(
        table, videos=["one", "two"], frames=FRAMES, predictions={"segments": found, "curves": []}
    )
    labels = defaultdict(Recording)
    for video, name in (row.strip("@").split(",")[::4] for row in rows if table):
        labels[video, name].confirmed |= {label: {0} for label in ("", "a", "b")}
    user = BoutMarker(review, tab, seed, {"classes": ["a", "b"], "labels": labels})
    often = [user.step, user.use_class] * 5 + [user.select, user.edge] * 3
    some = [user.jump, user.verdict, user.confirm] * 2
    rare = user.play, user.drag, user.point, user.escape, user.change_video
    user.run(*often, *some, *rare, user.change_subject, user.change_classes)


class ClipLabeller(User):
    """`meant` has each clip's classes with their sources. The model is sure of the even clips."""

    COUNT = 10

    def forget(self):
        self.tab.has_predictions(self.COUNT)
        self.cursor, self.anchor, self.picked = 0, 0, set()

    chosen = property(lambda self: sorted(self.picked) or [self.cursor])

    def look(self):
        outlined = self.tab(".outlined figcaption").all_inner_texts()
        assert outlined == [f"{n}.mp4" for n in self.chosen], " ".join(self.log[-60:])

    def summary(self):
        return {(n, *each) for n, part in self.meant.items() for each in part.items()}

    expected = summary

    def stored(self):
        rows = self.review.rows("video", "label", "source") if self.review.table.exists() else []
        assert not rows or len(read_labels(self.review.table)) == len(
            {row.split()[0] for row in rows}
        )
        found = (re.fullmatch(r".*/(\d).mp4 (\w) ?(.*)", row).groups() for row in rows)
        return {(int(n), label, source) for n, label, source in found}

    def go(self, to, is_run=False):
        self.cursor = min(max(to, 0), self.COUNT - 1)
        if is_run:
            self.picked = {*range(min(self.anchor, self.cursor), max(self.anchor, self.cursor) + 1)}
        else:
            self.anchor = self.cursor

    def go_on(self):
        if not self.picked:
            self.go(self.cursor + 1)
        self.picked = set()

    def move(self):
        shift, way = self.rng.choice(["", "", "Shift+"]), self.rng.choice([1, -1])
        self.press(f"{shift}Arrow{'Right' if way > 0 else 'Left'}")
        self.go(self.cursor + way, bool(shift))

    def click(self):
        n, held = self.rng.randrange(self.COUNT), self.rng.choice([[], ["Control"], ["Shift"]])
        self.tab("#tiles figure").nth(n).click(modifiers=held)
        self.picked = self.picked ^ {n} if held == ["Control"] else set()
        self.go(n, held == ["Shift"])

    def select(self):
        self.press(key := self.rng.choice(["Space", "Control+a", "Escape"]))
        if key == "Space":
            self.picked, self.anchor = self.picked ^ {self.cursor}, self.cursor
        else:
            self.picked = {*range(self.COUNT)} if key != "Escape" else set()

    def label(self):
        self.press(str((number := self.rng.randrange(2)) + 1))
        for n in self.chosen:
            self.meant[n] = {"ab"[number]: self.meant[n].get("ab"[number], "")}
        self.go_on()

    edit_anyhow = label

    def add_class(self):
        self.press("Shift+Digit2")
        have_it = all("b" in self.meant[n] for n in self.chosen)
        for n in self.chosen:
            self.meant[n].pop("b") if have_it else self.meant[n].setdefault("b", "")

    def clear(self):
        self.press("x")
        self.meant |= {n: {} for n in self.chosen}

    def accept(self):
        self.press("a")
        taken = [n for n in self.chosen if n % 2 == 0 and "" not in self.meant[n].values()]
        self.meant |= {n: {"a": "model", "b": "model"} for n in taken}
        if taken == self.chosen:
            self.go_on()
        self.picked = {n for n in self.picked if not self.meant[n]}

    def turned(self, before):
        changed = [n for n in range(self.COUNT) if before[n] != self.meant[n]]
        self.go(changed[0])
        self.picked = {*changed} if changed[1:] else set()


@pytest.mark.parametrize("seed", [2 * seed + 1 for seed in SEEDS])
def test_clips_are_as_the_user_meant(review, begin, seed):
    def guess(name):
        sure = [{"label": label, "score": 0.9} for label in "ab" if int(name) % 2 == 0]
        return {"whole": {"label": "a", "score": 0.9 if sure else 0.1}, "labels": sure}

    tab = begin(videos=range(ClipLabeller.COUNT), frames=3, predictions=guess)
    user = ClipLabeller(review, tab, seed, defaultdict(dict))
    user.run(
        *[user.move, user.click, user.label] * 3,
        user.select,
        user.add_class,
        user.clear,
        user.accept,
    )
