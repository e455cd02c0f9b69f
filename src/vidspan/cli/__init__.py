"""The command line: arguments in, text out."""

import gc
import os
import sys

# PyTorch's threads wait for each other by spinning. If another program has taken one's core, a
# long spin makes training ten times slower. These are read once, when torch is imported: the first
# by GNU's OpenMP (Linux), and the second, in milliseconds, by Intel's (Windows) and LLVM's (macOS).
_WAITING = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "1"}
_FIRST_COLLECTION = 400_000


def main(arguments: list[str] | None = None) -> int:
    """Run one command, by default the process's own, and return its exit status."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in _WAITING.items():
            os.environ.setdefault(name, value)
    from vidspan.cli.app import run

    if arguments is not None:
        return run(arguments)
    # Importing torch makes many objects that stay. Looking for garbage among them, as they
    # come and again at the end, takes a fifth of the time that one short clip needs.
    usual = gc.get_threshold()

    def collect_as_usual(phase: str, _: object) -> None:
        if phase == "start":
            gc.set_threshold(*usual)

    gc.callbacks.append(collect_as_usual)
    gc.set_threshold(_FIRST_COLLECTION)
    try:
        return run(None)
    finally:
        # Triton, which a CUDA build loads in training, lists its uncollected objects as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
