"""The command lines whose outputs are pinned. `{out}` is an empty folder for each."""

import shlex
import shutil

from safetensors.torch import save_file

import vidspan

_TINY = "--size 32 --epochs 1 --no-pretrained --precision float32 --device cpu"
_EXACT = "--precision float32 --device cpu"
_RESULTS = (
    "--csv {out}/videos.csv --timeline {out}/timeline.csv --segments {out}/segments.csv "
    "--summary {out}/summary.csv --bin-seconds 2 --subtitles {out}/subtitles "
    "--picture {out}/pictures --min-seconds 0.1 --exclusive --crop 0,0,32,24"
)
_SETTINGS = (
    "--model bagnet9 --width 0.03125 --layout table1 --no-complete-tail --pooling feature_max "
    "--no-zero-norms --fps 5 --size 16 --resize 20,18 --crop 2,2,28,20 --fit fill --seed 3 "
    "--sampler clip --frames 8 --stride 1 --units 2 --test-clips 2 --test-crops 3 --epochs 1 "
    "--optimizer sgd --lr 0.002 --momentum 0.8 --weight-decay 0.01 --schedule step --warmup 0.1 "
    "--milestones 0.5,0.7 --patience 3 --batch-size 12 --micro-batch 6 --dropout 0.1 "
    "--label-smoothing 0.2 --augment flip,mix --freeze layer1 --no-balance --validation 0.25 "
    "--workers 0 --no-int8 --no-pretrained"
)
PREDICT_AGAIN = f"{_RESULTS.format(out='.')} {_EXACT}"

QUICK = {
    "check a video": "check new/short.mp4 --decode",
    "check clips": "check faulty.csv --sheet {out}/sheet.png --leaks {out}/leaks.png",
    "check segments": "check recordings.csv",
    "train": f"train faulty.csv --out {{out}} --span auto --width 0.03125 {_TINY}",
    "train with every setting": f"train tinted --out {{out}} {_SETTINGS} {_EXACT}",
    "sweep": f"sweep tinted --out {{out}} --config narrow.toml {_TINY}",
    "crossval": f"crossval groups.csv --out {{out}} --span 9 --folds 2 --config narrow.toml "
    f"{_TINY}",
    "evaluate clips": f"evaluate models/clips faulty.csv --out {{out}} {_EXACT}",
    "evaluate six classes": f"evaluate models/six six.csv --split all --out {{out}} {_EXACT}",
    "evaluate segments": f"evaluate models/segments recordings.csv --out {{out}} {_EXACT}",
    "predict": f"predict models/segments new missing.mp4 {_RESULTS} {_EXACT}",
    "predict one video": "predict models/clips new/long.mp4 --subtitles {out}/a.vtt "
    "--picture {out}/a.svg",
    "suggest": f"suggest models/segments new --out {{out}}/next.csv --seconds 3 {_EXACT}",
    "summarize": "summarize recordings.csv --out {out}/summary.csv --bin-seconds 30",
    "audit": f"audit models/segments recordings.csv --out {{out}}/report.html {_EXACT}",
    "export": "export models/segments --out {out}/model.onnx",
    "import": "import foreign.safetensors --model r3d50 --out {out} --size 16 --frames 8",
    "generate moving-digits": "generate moving-digits --out {out} --train 3 --test 1 --size 16 "
    "--duration 2",
    "generate snitch": "generate snitch --out {out} --train 1 --test 1 --size 16 --frames 12",
    "generate study": "generate study --out {out} --size 32 --frames 100",
    "models": "models",
    "reproduce": "reproduce",
    # With VIDSPAN_BACKEND=torch this row is skipped, so nothing is timed.
    "benchmark nothing": "benchmark --only bagnet9-inference-int8 --device cpu",
}
SLOW = {
    "benchmark": "benchmark --only bagnet9-inference-float32 --rounds 1 --device cpu",
    "reproduce costs": "reproduce costs --out {out}",
    "reproduce moving-digits": "reproduce moving-digits --out {out} --quick --epochs 1",
    "reproduce snitch": "reproduce snitch --out {out} --quick --epochs 1 --config narrow.toml",
    "demo": "demo --out {out}",
}


def arguments(name, out):
    return [each.format(out=out) for each in shlex.split((QUICK | SLOW)[name])] + ["--json"]


def prepare(root, models):
    """Adds to the videos in `root` what the command lines need. `models` are the stored ones."""
    for name in "clips", "segments", "six":
        shutil.copytree(models / name, root / "models" / name)
    write_tables(root)
    (root / "narrow.toml").write_text("width = 0.03125\n")
    net = vidspan.create_model("r3d50", 2, width=0.03125)
    weights = {name: tensor.contiguous() for name, tensor in net.state_dict().items()}
    save_file(weights, root / "foreign.safetensors")


def write_tables(root):
    """`faulty.csv` has a missing video on each side, and a copy of a training video in its test."""
    shutil.copy(root / "clips/train/left/2.mp4", root / "copy.mp4")
    paths = sorted(path.relative_to(root) for path in root.glob("clips/*/*/[0-5].mp4"))
    rows = [f"{path.as_posix()},{path.parts[2]},{path.parts[1]}" for path in paths]
    rows += ["copy.mp4,left,test", "gone.mp4,left,train", "lost.mp4,left,test"]
    (root / "faulty.csv").write_text("\n".join(["video,label,split", *rows]))
    rows = [f"tinted/red/{n}.mp4,{label}" for n, label in enumerate("abcdef")]
    (root / "six.csv").write_text("\n".join(["video,label", *rows]))
