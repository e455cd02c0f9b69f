"""`vidspan models`."""

from __future__ import annotations

from dataclasses import asdict

from vidspan.cli import common


def command(as_json: common.JsonFlag = False) -> None:
    """List the models that --model takes, with their spans and sizes."""
    from vidspan.engines.catalogue import list_models

    models = list_models()
    if as_json:
        common.print_json([asdict(model) for model in models])
        return
    rows = (
        (m.name, m.span, f"{m.parameters / 1e6:.1f}M", "yes" if m.pretrained else "no", m.summary)
        for m in models
    )
    common.show_table(("name", "span", "parameters", "pretrained", "what it is"), rows)
