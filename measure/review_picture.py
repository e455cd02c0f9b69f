"""Takes the README's picture of the review page, on generated videos with generated labels.

python measure/review_picture.py DIR docs/review.png
"""

import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect, sync_playwright

from vidspan.files import write_csv
from vidspan.video.encode import write_video

FPS, SECONDS, WIDTH, HEIGHT = 15, 60, 640, 360
ACTIONS = ("walk", "groom", "circle", "rest")
LABELLED_SECONDS = (26, 60, 60, 0, 0)


def script(rng: np.random.Generator) -> Iterator[tuple[int, int, str]]:
    start = 0
    while start < SECONDS * FPS:
        for name in rng.permutation(ACTIONS):
            end = min(start + round(FPS * rng.uniform(2, 5)), SECONDS * FPS)
            if end > start:
                yield start, end, str(name)
            start = end


def draw(bouts: list[tuple[int, int, str]], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An animal from above, on bedding. Places are complex numbers."""
    grain = rng.normal(0, 9, (HEIGHT // 3, WIDTH // 3, 1)) + np.array([200, 186, 160])
    floor = Image.fromarray(grain.astype(np.uint8)).resize((2 * WIDTH, 2 * HEIGHT))
    floor = floor.filter(ImageFilter.GaussianBlur(2))
    ImageDraw.Draw(floor).rectangle((0, 0, *floor.size), outline=(92, 98, 106), width=20)
    place = middle = complex(WIDTH, HEIGHT)
    heading = rng.uniform(0, math.tau)
    for start, end, name in bouts:
        for frame in range(start, end):
            nod = 0.7 * math.sin(1.3 * frame) if name == "groom" else 0.1 * math.sin(frame / 9)
            if name == "walk":
                inwards = np.angle((middle - place) / np.exp(1j * heading))
                heading += rng.normal(0, 0.04) + 0.12 * np.sign(inwards) * (
                    abs(place - middle) > 130
                )
                place += 9 * np.exp(1j * heading)
            heading += 0.22 * (name == "circle")
            ahead, looking = np.exp(1j * heading), np.exp(1j * (heading + nod))
            neck, skin, fur = place + 55 * ahead, (196, 140, 134), (62, 56, 56)
            tail = [(-70 - 3 * n + 14j * math.sin(n / 11), 7 - n / 10) for n in range(45)]
            parts = [(place + at * ahead, radius, skin) for at, radius in tail]
            parts += [(neck + (14 + side * 33j) * looking, 17, skin) for side in (-1, 1)]
            parts += [(place + n * ahead, 52 - (n + 25) ** 2 / 330, fur) for n in range(-35, 55, 4)]
            parts += [(neck + n * looking, 33 - n * n / 150, fur) for n in range(0, 64, 3)]
            picture = floor.copy()
            for centre, radius, colour in [*parts, (neck + 70 * looking, 5, skin)]:
                ImageDraw.Draw(picture).circle((centre.real, centre.imag), radius, colour)
            yield np.asarray(picture.reduce(2))


def main(folder: Path, out: Path) -> None:
    rows: list[tuple[str, float, float, str]] = []
    for number, seconds in enumerate(LABELLED_SECONDS):
        rng, name = np.random.default_rng(number), f"videos/mouse{number + 1}.mp4"
        bouts = list(script(rng))
        if not (folder / name).exists():
            write_video(folder / name, draw(bouts, rng), FPS)
        done = [(name, a / FPS, b / FPS, label) for a, b, label in bouts if b <= seconds * FPS]
        rows += [row for row in done if row[3] != "rest"]
        rows += [(name, 0, row[2], "[scored]") for row in done[-1:]]
    write_csv(folder / "labels.csv", ["video", "start", "end", "label"], rows)
    command = [sys.executable, "-m", "vidspan", "review", folder / "videos", "--no-browser"]
    command += ["--labels", folder / "labels.csv", "--no-pretrained"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 820})
            page.goto(server.stdout.readline())
            expect(page.locator("#picture")).to_have_attribute("data-frame", "0")
            page.keyboard.press("t")
            expect(page.locator("#held-out")).to_be_visible(timeout=600_000)
            expect(page.locator("#reading")).to_be_empty(timeout=600_000)
            page.wait_for_timeout(7000)
            for key in ["Shift+ArrowRight"] * 31 + ["ArrowDown", "Shift+ArrowRight"]:
                page.keyboard.press(key)
            page.wait_for_timeout(1000)
            page.screenshot(path=out)
    finally:
        server.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
