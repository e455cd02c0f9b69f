"""The command line: arguments in, text out."""

import os

# PyTorch's threads wait for each other by spinning. If another program has taken one's core, a
# long spin makes training ten times slower. This is read once, when torch is imported.
_SPINS = "3000"


def main(arguments: list[str] | None = None) -> int:
    """Run one command, by default the process's own, and return its exit status."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)
    from vidspan.cli.app import run

    return run(arguments)
