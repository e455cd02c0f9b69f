"""Times the review page on an hour of 720p with 5,000 segments, and kills its server during edits.

python measure/review_page.py speed|kills DIR [--keyframes 250] [review's options]

The hour is one noisy clip over and over, and takes about 1 GB. By default it has x264's 250 frames
between keyframes; cameras have fewer. The page runs in the `chromium` on PATH.
"""

import argparse
import random
import shutil
import subprocess
import sys
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import Browser, Page, expect, sync_playwright

from vidspan.files import write_csv
from vidspan.labels.readers import read_labels

FPS, SEGMENTS, KILLS, TRIES = 30, 5000, 20, 30
CLASSES = ("dig", "eat", "groom", "rear", "walk")
# From each key or click to the next picture, the next paint and the word "Saved", in milliseconds.
STOPWATCH = """
    window.times = {};
    for (const name of ["keydown", "pointerdown"]) addEventListener(name, (event) => {
        const timed = (window.times = {began: event.timeStamp});
        const stop = () => (timed.painted = performance.now() - timed.began);
        requestAnimationFrame(() => setTimeout(stop));
    }, true);
    addEventListener("shown", () => (times.shown ??= performance.now() - (times.began ?? 0)), true);
    addEventListener("DOMContentLoaded", () => new MutationObserver(([{target}]) => {
        if (target.textContent === "Saved") times.saved = performance.now() - times.began;
    }).observe(document.querySelector("#saved"), {childList: true}));
"""


def make_hour(path: Path, frames: int) -> None:
    rng, clip = np.random.default_rng(0), path.with_name("clip.mp4")
    floor = rng.integers(60, 200, (90, 200, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(clip, "w") as out:
        options = {"preset": "veryfast", "x264-params": "scenecut=0"}
        stream = out.add_stream("libx264", FPS, options, width=1280, height=720, bit_rate=2_500_000)
        for n in range(frames):
            picture = floor[:, n : n + 1280] + rng.integers(0, 12, (720, 1280, 1), np.uint8)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        out.mux(stream.encode(None))
    with av.open(path, "w") as out:
        for turn in range(3600 * FPS // frames):
            with av.open(clip) as source:
                if not turn:
                    stream = out.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda each: each.size, source.demux()):
                    shift = int(Fraction(turn * frames, FPS) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    out.mux(packet)


def start(folder: Path, options: list[str]) -> tuple[subprocess.Popen, str]:
    command = [sys.executable, "-m", "vidspan", "review", folder / "hour.mp4", "--no-browser"]
    command += ["--labels", folder / "labels.csv", *options]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    return server, server.stdout.readline().strip()


def timed(page: Page, what: str) -> float:
    while (milliseconds := page.evaluate(f"times.{what}")) is None:
        page.wait_for_timeout(50)
    return milliseconds / 1000


def report(what: str, seconds: list[float]) -> None:
    median, late = np.median(seconds), sum(each > 0.5 for each in seconds)
    print(f"{what}: median {median:.3f} s, longest {max(seconds):.3f} s, {late} over 0.5 s")


def speed(browser: Browser, folder: Path, options: list[str]) -> None:
    page, rng = browser.new_page(viewport={"width": 1600, "height": 900}), random.Random(0)
    page.add_init_script(STOPWATCH)
    began = time.monotonic()
    server, address = start(folder, options)
    try:
        printed = time.monotonic() - began
        page.goto(address)
        shown = timed(page, "shown")
        print(f"address after {printed:.2f} s, and the first frame {shown:.2f} s after opening it")
        box, seeks, steps = page.locator("#timeline").bounding_box(), [], []
        for _ in range(TRIES):
            page.mouse.click(box["x"] + rng.uniform(120, box["width"] - 20), box["y"] + 8)
            seeks.append(timed(page, "shown"))
            page.wait_for_timeout(300)
            page.keyboard.press("ArrowRight")
            steps.append(timed(page, "shown"))
        report("a seek", seeks)
        report("a step", steps)
        for key in "-----":
            page.keyboard.press(key)
        painted, saved = [], []
        for _ in range(TRIES):
            page.keyboard.press("ArrowDown")
            page.wait_for_timeout(200)
            page.keyboard.press("x")
            painted.append(timed(page, "painted"))
            saved.append(timed(page, "saved"))
        report("an edit is drawn, with all segments in view", painted)
        report("an edit is saved", saved)
        picture = page.locator("#picture")
        first = int(picture.get_attribute("data-frame"))
        page.keyboard.press("Space")
        page.wait_for_timeout(5000)
        print(
            f"it plays {(int(picture.get_attribute('data-frame')) - first) / 5:.1f} frames a second"
        )
        print("meanwhile:", page.locator("#reading").inner_text())
    finally:
        server.kill()


def kills(browser: Browser, folder: Path, options: list[str]) -> None:
    """Each edit is a bout of one frame. Each new page has to save what the last one could not."""
    context, rng = browser.new_context(), random.Random(0)
    made, saved, lost = set(), set(), set()

    def stored() -> set[int]:
        (video,) = read_labels(folder / "labels.csv")
        new = [round(each.start_seconds * FPS) for each in video.segments if each.label == "new"]
        assert len(video.segments) - len({*new}) == SEGMENTS
        return {*new}

    for number in range(KILLS + 1):
        server, address = start(folder, options)
        try:
            page = context.new_page()
            page.goto(address)
            expect(page.locator("#picture")).to_have_attribute("data-frame", "0", timeout=60_000)
            status = page.locator("#saved")
            expect(status).to_have_text("Saved", timeout=60_000)
            saved |= made
            if number == KILLS:
                break
            for key in ["k", *"new", "Enter"] if not number else ["Shift+ArrowRight"] * 2 * number:
                page.keyboard.press(key)
            threading.Timer(rng.uniform(0.5, 1.5), server.kill).start()
            for frame in range(2 * FPS * number, 2 * FPS * (number + 1)):
                for key in "6", "6", "ArrowRight":
                    page.keyboard.press(key)
                made.add(frame)
                while (state := status.get_attribute("data-state")) == "saving":
                    pass
                if state != "saved":
                    break
                saved.add(frame)
            server.wait()
            found = stored()
            lost |= saved - found
            unanswered = "on the disk" if found - saved else "only in the browser"
            print(f"kill {number + 1}: {len(saved)} shown as saved; the last edit is {unanswered}")
            page.close()
        finally:
            server.kill()
    print(f"Lost of those shown as saved: {len(lost)}. In the end: {len(stored())} of {len(made)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "kills"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keyframes", type=int, default=250, help="for a folder without the hour")
    asked, options = parser.parse_known_args()
    (folder := asked.folder).mkdir(parents=True, exist_ok=True)
    if not (folder / "hour.mp4").exists():
        make_hour(folder / "hour.mp4", asked.keyframes)
    starts = np.arange(SEGMENTS) * 3600 / SEGMENTS
    rows = (
        ["hour.mp4", f"{t:.2f}", f"{t + 0.5:.2f}", CLASSES[n % 5]] for n, t in enumerate(starts)
    )
    write_csv(folder / "labels.csv", ["video", "start", "end", "label"], rows)
    for hidden in folder.glob(".labels.csv.*"):
        hidden.unlink()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        {"speed": speed, "kills": kills}[asked.what](browser, folder, options)


if __name__ == "__main__":
    main()
