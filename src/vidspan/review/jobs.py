"""A command's function, run in a process of its own, which can be ended on any system."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from vidspan.errors import VidspanError

MARK = "\x1e"
"""Starts a line of JSON from the worker. Any other line is something that the command said."""
RETRAIN = "retrain"
"""The one job that is no command."""
_KEPT_LINES = 100
_PLAIN = re.compile(r"[\w./-]+", re.ASCII)
# PowerShell takes curly quotes for straight ones.
_QUOTES = re.compile("['\u2018-\u201b]")


@dataclass(frozen=True)
class Call:
    """Each keyword of the function `vidspan.COMMAND` is a flag of the command."""

    command: str
    inputs: list[str]
    outputs: dict[str, str]
    options: dict[str, Any] = field(default_factory=dict)
    """Those that are None are left out."""
    read: dict[str, Any] = field(default_factory=dict)
    """The fields of `ReadOptions`."""
    budget_seconds: float | None = None

    def arguments(self) -> list[str]:
        words = [self.command, *self.inputs]
        for name, given in (self.outputs | self.options | self.read).items():
            flag = name.replace("_", "-")
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, bool):
                    words.append(f"--{'' if value else 'no-'}{flag}")
                elif value is not None:
                    words += [f"--{flag}", str(value)]
        return words

    def line(self, *, is_windows: bool = sys.platform == "win32") -> str:
        """For a POSIX shell, or for PowerShell."""
        quote = _for_powershell if is_windows else shlex.quote
        return " ".join(map(quote, ["vidspan", *self.arguments()]))


class Job:
    """It starts at once, in `folder`. `finish` is given what the worker made of the result."""

    def __init__(self, call: Call, folder: Path, finish: Callable[[Job, Any], None]) -> None:
        self.call, self.said = call, deque[str](maxlen=_KEPT_LINES)
        self._state, self._error = "running", ""
        self._began = time.monotonic()
        self._stage: tuple[str, float, float] = "", 0.0, self._began
        """What is being done, the share of it that is done, and when it began."""
        # With -P, no file in the study's folder can be imported.
        command = [sys.executable, "-P", "-X", "utf8", "-m", "vidspan.review.worker"]
        self._process = subprocess.Popen(
            [*command, json.dumps(asdict(call))],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self._thread = threading.Thread(target=self._follow, args=[finish], name="job", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._state in ("running", "cancelling")

    def cancel(self) -> None:
        """Commands replace their files whole, so they may be ended at any moment."""
        if self._state == "running":
            self._state = "cancelling"
            self._process.kill()
        self.wait()

    def wait(self) -> None:
        self._thread.join()

    def status(self) -> dict[str, Any]:
        (stage, share, since), now = self._stage, time.monotonic()
        left = (now - since) * (1 - share) / share if 0 < share < 1 else None
        if budget := self.call.budget_seconds:
            share, left = (now - self._began) / budget, max(budget - now + self._began, 0)
        return {
            "state": self._state,
            "error": self._error,
            "stage": stage,
            "share": min(share, 1),
            "seconds_left": left,
            "is_limit": bool(budget),
            "line": self.call.line(),
            "said": [*self.said],
        }

    def _follow(self, finish: Callable[[Job, Any], None]) -> None:
        told: dict[str, Any] = {}
        with self._process as process:
            for line in process.stdout or ():
                text, _, message = line.rstrip("\r\n").partition(MARK)
                self.said.extend([text] * bool(text))
                # A cancelled worker may have been cut off within a line.
                with suppress(ValueError):
                    told = json.loads(message)
                    if "stage" in told:
                        stage, _, since = self._stage
                        since = since if stage == told["stage"] else time.monotonic()
                        self._stage = told["stage"], told["share"], since
        if "result" in told:
            try:
                finish(self, told["result"])
                self._state = "done"
            except (VidspanError, OSError) as error:
                self._error, self._state = str(error), "failed"
        elif self._state == "cancelling":
            self._state = "cancelled"
        else:
            ended = f"It ended with the status {process.returncode}. Memory may have run out."
            self._error, self._state = told.get("error", ended), "failed"


def _for_powershell(word: str) -> str:
    return word if _PLAIN.fullmatch(word) else "'{}'".format(_QUOTES.sub(r"\g<0>\g<0>", word))
