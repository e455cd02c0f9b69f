import contextlib
import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from vidspan.errors import InputError, VidspanError
from vidspan.experiments.workers import side_by_side
from vidspan.progress import say
from vidspan.training.settings import parse_duration

FOREVER = partial(time.sleep, 3600)


def test_jobs_run_elsewhere_on_one_thread_and_name_their_lines(capfd):
    jobs = {
        "pid": os.getpid,
        "threads": partial(os.getenv, "OMP_NUM_THREADS"),
        "talker": partial(say, "hello"),
    }
    results = side_by_side(jobs, 2)
    assert list(results) == list(jobs)
    assert results["pid"] != os.getpid() and results["threads"] == "1"
    assert "talker: hello" in capfd.readouterr().err
    assert side_by_side({"pid": os.getpid}, 2) == {"pid": os.getpid()}


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (partial(parse_duration, "soon"), InputError, "'soon' is not a length of time"),
        (partial(os._exit, 1), VidspanError, "OMP_NUM_THREADS=1"),
    ],
)
def test_a_failure_stops_the_other_jobs(job, error, message):
    with pytest.raises(error, match=message):
        side_by_side({"slow": FOREVER, "bad": job}, 2)


def test_a_script_needs_no_main_guard_and_its_processes_end_when_it_is_killed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, time\n"
        "from vidspan.experiments.workers import side_by_side\n"
        "def job():\n"
        "    os.write(1, b'%d\\n' % os.getpid())\n"
        "    time.sleep(3600)\n"
        "side_by_side({'a': job, 'b': job}, 2)\n"
    )
    command = [sys.executable, script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.kill()
    alive = workers
    for _ in range(1200):
        left = psutil.wait_procs(alive, timeout=0.1)[1]
        with contextlib.suppress(psutil.NoSuchProcess):
            alive = [each for each in left if each.status() != psutil.STATUS_ZOMBIE]
        if not alive:
            break
    for each in alive:
        each.kill()
    assert not alive
