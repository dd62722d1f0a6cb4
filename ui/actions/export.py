"""The Export menu."""

from collections.abc import Callable

from inspector.backends import TARGET_TITLES
from ui.actions.base import Command, Menu, can_check, can_convert, can_export, has_layer
from ui.actions.work.exports import Exports


def _export(name: str, title: str, tip: str, run: Callable[[Exports], object]) -> Command:
    return Command(
        f"export_{name}", title, lambda w: run(w.exports), can_check, f"Ctrl+Shift+E, {name[0].upper()}", tip
    )


def _export_to(target: str) -> Command:
    return Command(
        f"export_{target}",
        f"Model for {TARGET_TITLES[target]}…",
        lambda w: w.exports.model(target),
        can_convert,
        f"Ctrl+Shift+E, {list(TARGET_TITLES).index(target) + 1}",
        f"Write the model for {TARGET_TITLES[target]}, and check what was written",
    )


EXPORT: Menu = [
    Command(
        "export_model",
        "&Model…",
        lambda w: w.exports.model(),
        can_export,
        "Ctrl+E",
        "Write the model, and check the written file",
        "Export model…",
    ),
    *map(_export_to, TARGET_TITLES),
    None,
    _export(
        "html",
        "Comparison as &HTML…",
        "Write the layers and their plot as one page",
        lambda exports: exports.report(".html"),
    ),
    _export("csv", "Comparison as &CSV…", "Write the layers for a spreadsheet", lambda exports: exports.report(".csv")),
    _export("json", "Comparison as &JSON…", "Write the report for a program", lambda exports: exports.report(".json")),
    _export(
        "tensors",
        "Paired &tensors as .npz…",
        "Write both tensors of every compared pair",
        lambda exports: exports.tensors(),
    ),
    Command(
        "export_reproduction",
        "Minimal &reproduction of this layer…",
        lambda w: w.exports.reproduction(w.selection.layer),
        lambda w: can_export(w) and has_layer(w),
        "Ctrl+Shift+E, R",
        "Write the selected layer with its inputs and expected outputs",
    ),
    None,
    _export("svg", "Graph as &SVG…", "Write the whole graph as a drawing", lambda exports: exports.image(".svg")),
    _export("png", "Graph as &PNG…", "Write the whole graph as a picture", lambda exports: exports.image(".png")),
]
