"""The papers' tables and figures, each by name."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan.errors import InputError, unknown
from vidspan.files import PathLike, locked

if TYPE_CHECKING:
    from vidspan.experiments.report import Reproduction
    from vidspan.experiments.runs import Request


@dataclass(frozen=True)
class Experiment:
    module: str
    """In `experiments`, with `run(request: Request) -> Reproduction`."""
    shows: str
    needs: str
    time: str
    takes: tuple[str, ...] = ()
    """Which of `data`, `layout` and `training` (seeds and training settings) apply."""
    needs_data: bool = False
    writes: tuple[str, ...] = ("results.csv", "problems.csv", "results.png")
    """Its tables and figures, which are checked for users' files before the work."""


_STAND_IN = (
    "results.csv",
    "baselines.csv",
    "comparisons.csv",
    *(f"table3{x}.csv" for x in "abcd"),
    "snitch.png",
)
_GRID = ("results.csv", "comparisons.csv", "results.png")
EXPERIMENTS = {
    "moving-digits": Experiment(
        "moving_digits",
        "Video BagNet, Figures 3 and 4",
        "nothing; MNIST with --data",
        "12 minutes; --quick 2",
        ("data", "layout", "training"),
        writes=("results.csv", "figure3.png", "figure4.png"),
    ),
    "snitch": Experiment(
        "snitch",
        "TFCNet, Tables 3a to 3d, on a stand-in for CATER",
        "nothing",
        "30 minutes; --quick 9",
        ("training",),
        writes=(*_STAND_IN, "any_length.csv"),
    ),
    "shell-game": Experiment(
        "snitch",
        "the same, on a stand-in that needs memory",
        "nothing",
        "100 minutes for three seeds; --quick 12",
        ("training",),
        writes=(*_STAND_IN, "hidden_for.csv", "hidden_for.png"),
    ),
    "grid-order": Experiment(
        "grid",
        "Video BagNet's claim on real video: words in a new order",
        "GRID's videos and words.csv",
        "11 minutes on one core; --quick 5",
        ("data", "layout", "training"),
        needs_data=True,
        writes=_GRID,
    ),
    "grid-distant": Experiment(
        "grid",
        "TFCNet's claim on real video: two distant words",
        "GRID's videos and words.csv",
        "--quick 7 minutes on one core",
        ("data", "training"),
        needs_data=True,
        writes=_GRID,
    ),
    "suturing": Experiment(
        "suturing",
        "both claims on real work: steps at each span, and reordered",
        "JIGSAWS's suturing videos and labels.csv",
        "20 minutes; --quick 7",
        ("data", "training"),
        needs_data=True,
        writes=("results.csv", "results.png"),
    ),
    "costs": Experiment(
        "costs",
        "Video BagNet, Table 1; TFCNet, Table 2 and the costs",
        "nothing",
        "20 seconds",
        writes=("results.csv", "operations.csv", "operations.png"),
    ),
    "multithumos": Experiment(
        "benchmarks.multithumos",
        "Video BagNet, Table 2",
        "MultiTHUMOS's labels and THUMOS'14's videos",
        "hours on a GPU (an estimate)",
        ("data", "layout", "training"),
        needs_data=True,
    ),
    "cater": Experiment(
        "benchmarks.tfcnet",
        "TFCNet, Tables 3a to 3d",
        "CATER's all_actions videos and lists",
        "days on a GPU (an estimate)",
        ("data", "training"),
        needs_data=True,
    ),
    "diving48": Experiment(
        "benchmarks.tfcnet",
        "TFCNet, Table 5",
        "Diving48's videos and V2 labels",
        "a day on a GPU (an estimate)",
        ("data", "training"),
        needs_data=True,
    ),
}

# These would make a row something other than its name says.
_FIXED = ("model", "span", "layout", "seed", "sampler", "init", "device")


def reproduce(
    name: str,
    out: PathLike | None = None,
    *,
    quick: bool = False,
    full: bool = False,
    data: PathLike | None = None,
    layout: str | None = None,
    seeds: int = 1,
    device: str | None = None,
    config: PathLike | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Reproduction:
    """Run an experiment, or the rest of it, and write its tables and figures to `out`.

    `out` defaults to `results/NAME`. `quick` runs only the headline rows, and `full` uses the
    papers' sizes. `seeds` is the number of times that each model is trained. Training `settings`,
    and those in the TOML file `config`, take the place of the recipe's. Files in `out` that no
    experiment wrote, or that were edited since, need `overwrite`.
    """
    from vidspan.engines.devices import pick_device
    from vidspan.experiments.report import report_files
    from vidspan.experiments.runs import Request
    from vidspan.outputs import RECORDS

    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    if quick and full:
        raise InputError("Give either --quick or --full, not both.")
    if seeds < 1:
        raise InputError(f"--seeds is the number of runs of each model, 1 or more; got {seeds}.")
    if layout not in (None, "default", "table1"):
        raise unknown("layout", str(layout), ("default", "table1"))
    request = Request(
        name,
        Path("results", name) if out is None else Path(out),
        "quick" if quick else "full" if full else "default",
        None if data is None else Path(data),
        layout or "default",
        tuple(range(seeds)),
        device,
        _overrides(config, settings),
        overwrite,
    )
    _check(request, layout)
    pick_device(device)

    report_files(request, EXPERIMENTS[name].writes)
    records = request.out / RECORDS
    made = [folder for folder in (records, *records.parents) if not folder.exists()]
    records.mkdir(parents=True, exist_ok=True)
    lock = ExitStack()
    try:
        lock.enter_context(locked(records / "lock"))
    except TimeoutError:
        raise InputError(
            f"Another experiment is writing to {request.out}. Wait for it, or give another --out."
        ) from None
    try:
        module = import_module(f"vidspan.experiments.{EXPERIMENTS[name].module}")
        return module.run(request)
    finally:
        lock.close()
        with suppress(OSError):  # A refused request leaves nothing behind.
            if made:
                (records / "lock").unlink(missing_ok=True)
            for folder in made:
                folder.rmdir()


def _overrides(config: PathLike | None, given: dict[str, Any]) -> dict[str, Any]:
    from vidspan.training.settings import read_settings

    settings = read_settings(config, given)
    for name in _FIXED:
        if name in settings.model_fields_set:
            raise InputError(f"An experiment sets {name!r} itself. Take it out of the settings.")
    chosen = settings.model_fields_set
    return {name: value for name, value in settings.as_dict().items() if name in chosen}


def _check(request: Request, layout: str | None) -> None:
    experiment = EXPERIMENTS[request.name]
    for option, flags, given in (
        ("data", "--data", request.data is not None),
        ("layout", "--layout", layout is not None),
        ("training", "--seeds, --epochs or --config", request.overrides or request.seeds[1:]),
    ):
        if given and option not in experiment.takes:
            raise InputError(f"{request.name} takes no {flags}.")
    if experiment.needs_data and request.data is None:
        raise InputError(f"{request.name} needs --data DIR: {experiment.needs}.")
    if request.data is not None and not request.data.is_dir():
        raise InputError(f"--data {request.data} is not a folder.")
