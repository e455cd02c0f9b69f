"""How much longer a read of the frame cache takes for checking its CRC-32.

python measure/cache_checks.py DIR
"""

import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from vidspan.video import cache
from vidspan.video.encode import write_video
from vidspan.video.view import View

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)
write_video(folder / "video.mp4", rng.integers(0, 256, (256, 120, 160, 3), np.uint8), 25)
clips = [np.arange(start, start + 48) for start in rng.integers(0, 208, 200)]
ways = {"checked": zlib, "unchecked": SimpleNamespace(crc32=lambda *_: 0)}
for view in View(48, 32), View(112, 84), View(224, 168):
    best = dict.fromkeys(ways, np.inf)
    for name in [*ways] * 5:
        cache.zlib = ways[name]
        frames = cache.FrameCache(folder / name)
        frames.read(folder / "video.mp4", view, None, clips[0])
        began = time.process_time()
        for clip in clips:
            frames.read(folder / "video.mp4", view, None, clip)
        best[name] = min(best[name], (time.process_time() - began) / len(clips))
    ratio = best["checked"] / best["unchecked"]
    print(f"{view.width}×{view.height}: {1000 * best['checked']:.2f} ms a clip, {ratio:.1f} times")
