import ast
import graphlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import vidspan
from vidspan.cli.app import COMMANDS

SOURCE = Path(vidspan.__file__).parent
POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"}
POSIX_NAMES = {"fork", "getuid", "geteuid", "getloadavg", "killpg", "mkfifo", "setsid", "statvfs"}
POSIX_NAMES |= {"sched_getaffinity", "sysconf", "pread", "pwrite", "fdatasync", "posix_fadvise"}
POSIX_NAMES |= {"O_DIRECTORY", "O_NOFOLLOW", "O_NONBLOCK", "SIGALRM", "SIGHUP", "SIGKILL"}


def test_importing_and_asking_for_help_load_no_torch():
    script = (
        "import sys, vidspan\n"
        "from vidspan.cli import main\n"
        "from vidspan.cli.app import COMMANDS\n"
        "assert main(['--help']) == main(['--version']) == 0\n"
        "assert all(main([name, '--help']) == 0 for name in COMMANDS)\n"
        "print('torch' in sys.modules, 'av' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"False False"


@pytest.mark.parametrize("name", sorted(set(vidspan.__all__) - {"layers"}))
def test_every_public_name_is_there(name):
    assert getattr(vidspan, name).__name__ == name


def test_every_command_is_a_function():
    renamed = {"models": "list_models", "import": "import_checkpoint"}
    assert all(inspect.isfunction(getattr(vidspan, renamed.get(name, name))) for name in COMMANDS)


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("vidspan", cache_dir=None)
    modules = graph.modules - {"vidspan"}
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


def test_nothing_needs_posix_or_the_systems_text_encoding():
    found = []
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if _is_unportable(node):
                found.append(f"{path.relative_to(SOURCE)}:{node.lineno}")
    assert not found


def _is_unportable(node):
    match node:
        case ast.Import(names):
            return any(alias.name in POSIX_MODULES for alias in names)
        case ast.ImportFrom(module, names):
            return module in POSIX_MODULES or any(alias.name in POSIX_NAMES for alias in names)
        case ast.Attribute(ast.Name("os" | "signal"), name):
            return name in POSIX_NAMES
        case ast.Call(ast.Attribute(_, "read_text" | "write_text"), _, keywords):
            return not any(keyword.arg == "encoding" for keyword in keywords)
    return False


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, ["3000", "1"]), ({"KMP_BLOCKTIME": "9"}, ["3000", "9"]), ({"OMP_WAIT_POLICY": "x"}, [])],
)
def test_every_openmp_spins_briefly_unless_the_user_has_chosen(cli, monkeypatch, given, expected):
    monkeypatch.setattr(os, "environ", dict(given))
    assert cli("--version").status == 0
    found = [os.environ.get(name) for name in ("GOMP_SPINCOUNT", "KMP_BLOCKTIME")]
    assert [value for value in found if value] == expected


@pytest.mark.parametrize(("loaded", "frozen"), [("other", b"True"), ("triton", b"False")])
def test_the_last_collection_is_skipped_unless_triton_would_report_leaks(loaded, frozen):
    script = (
        f"import gc, sys; sys.modules['{loaded}'] = sys; before = gc.get_freeze_count()\n"
        "from vidspan.cli import main\n"
        "main(); print(gc.get_freeze_count() > before)"
    )
    command = [sys.executable, "-c", script, "--version"]
    assert subprocess.check_output(command).split()[-1] == frozen
