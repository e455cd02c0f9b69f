"""Two machines on loopback, each with its own folder, against one process."""

import json
import os
import socket
import subprocess
import sys

import pytest

import vidspan
from vidspan.engines.loading import read_model

SCRIPT = """
import itertools, json, os, sys, time
import vidspan
from vidspan.cli import main
from vidspan.training.loop import budget, trainer as loop

sideways, recordings, step = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
vidspan.train(sideways, "step", **step)
found = {"top1": vidspan.evaluate("../single/step", sideways, split="all", out="scores").as_dict()}
found["segments"] = vidspan.evaluate("../single/moves", recordings, split="all").as_dict()
videos = [sideways + "/test", "../broken.mp4"]
labelled = vidspan.predict("../single/step", videos, csv="labels.csv", timeline="timeline.csv")
found["predicted"] = [len(labelled.predictions), len(labelled.failed)]

steps, take = [], loop.Loop._step
loop.Loop._step = lambda *given: steps.append(0) or take(*given)
# The clocks tick when they are read, each at a rate of its own.
ticks = itertools.count(time.monotonic(), 0.25 * (1 + int(os.environ["RANK"])))
budget.time = type("Clock", (), {"monotonic": ticks.__next__})
flags = ["--config", "../narrow.toml", "--size", "32", "--no-pretrained", "--time", "15s", "--json"]
found["status"] = main(["crossval", sideways, "--out", "timed", "--folds", "2", *flags])
found["steps"], budget.time = len(steps), time
found["refused"] = main(["models"])

def stop(*given):
    raise KeyboardInterrupt

save, loop.CHECKPOINT_SECONDS = loop.Loop._save, 0
loop.Loop._save = lambda self: save(self) or stop()
try:
    vidspan.train(sideways, "resumed", **step | {"epochs": 2})
except KeyboardInterrupt:
    loop.Loop._save = save
    vidspan.train(sideways, "resumed", resume=True)
with open("found.json", "w") as file:
    json.dump(found, file)
"""
# One step on all 32 videos, of unlike lengths, with dropout. The processes get 16 and 17 clips.
STEP = {"span": 9, "width": 0.25, "size": 32, "pretrained": False, "epochs": 1, "batch_size": 33}
STEP |= {"freeze": "norms", "optimizer": "sgd", "lr": 0.1, "warmup": 0, "validation": 0}
STEP |= {"dropout": 0.2, "precision": "float32", "paths": "motion"}


@pytest.fixture(scope="module")
def ran(tmp_path_factory, sideways, recordings, tiny):
    root = tmp_path_factory.mktemp("nodes")
    vidspan.train(recordings, root / "single/moves", epochs=6, **tiny)
    step = STEP | {"init": str(root / "single/moves")}
    vidspan.train(sideways, root / "single/step", **step)
    vidspan.train(sideways, root / "single/resumed", **step | {"epochs": 2})
    (root / "script.py").write_text(SCRIPT)
    (root / "narrow.toml").write_text("width = 0.25\npaths = 'motion,flow'")
    (root / "broken.mp4").write_text("no video")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    nodes = []
    for rank in 0, 1:
        (folder := root / f"node{rank}").mkdir()
        command = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nnodes=2",
            f"--node-rank={rank}",
        ]
        command += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
        command += [root / "script.py", sideways, recordings, json.dumps(step)]
        env = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        env |= {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
        with (root / f"out{rank}").open("w") as out, (root / f"err{rank}").open("w") as err:
            nodes.append(subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=err))
    try:
        statuses = [node.wait(240) for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    assert statuses == [0, 0], [(root / f"err{rank}").read_text()[-3000:] for rank in (0, 1)]
    return root


@pytest.fixture(scope="module")
def found(ran):
    return [json.loads((ran / f"node{rank}/found.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize("run", ["step", "resumed"])
def test_the_weights_are_those_of_one_process(ran, run):
    one, two = (read_model(ran / side / run)[0].state_dict() for side in ("single", "node0"))
    assert max((one[name] - two[name]).abs().max() for name in one) < 1e-5
    first, later = (read_model(ran / "single" / each)[0].fc.weight for each in ("step", "resumed"))
    assert (first - later).abs().max() > 1e-3


def test_evaluation_is_identical(ran, found, sideways, recordings):
    for key, model, data in ("top1", "step", sideways), ("segments", "moves", recordings):
        alone = vidspan.evaluate(ran / "single" / model, data, split="all", out=ran / key).as_dict()
        assert found[0][key] == found[1][key] == json.loads(json.dumps(alone))
    assert found[0]["segments"]["videos"] == 3
    tables = (ran / folder / "predictions.csv" for folder in ("top1", "node0/scores"))
    assert len({table.read_text().replace("../", "") for table in tables}) == 1


def test_every_video_is_predicted_once(ran, found, sideways):
    assert found[0]["predicted"] == found[1]["predicted"] == [12, 1]
    alone = {"csv": ran / "single/labels.csv", "timeline": ran / "single/timeline.csv"}
    vidspan.predict(ran / "single/step", [sideways / "test", ran / "broken.mp4"], **alone)
    for table in alone.values():
        assert (ran / "node0" / table.name).read_text() == table.read_text()


def test_a_time_budget_stops_all_at_the_same_step(ran, found):
    assert found[0]["status"] == found[1]["status"] == 0
    assert found[0]["steps"] == found[1]["steps"] >= 3


def test_one_process_writes_and_speaks(ran, found):
    assert [path.name for path in (ran / "node1").iterdir()] == ["found.json"]
    assert json.loads((ran / "out0").read_text())["model"] == "timed/model"
    assert not (ran / "out1").read_text()
    assert "in 2 processes" in (ran / "err0").read_text()
    assert "classes" not in (ran / "err1").read_text()
    assert found[0]["refused"] == 2
