"""Export every model of a corpus to every target, and print what happened as Markdown.

A corpus holds a folder for each framework, and in it one for each case with its case.json, inputs.npz and expected.npz.
Exits 1 unless each export matches, or is refused with its unsupported nodes named.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from inspector import Conversion
from inspector.backends import TARGET_TITLES
from inspector.conversion.problems import unsupported_in_source

MATCH = "match"


def open_case(folder: Path) -> Conversion:
    model = folder / json.loads((folder / "case.json").read_text())["model"]
    is_graph_def = model.suffix in (".pb", ".pbtxt")  # it does not say where it starts and ends
    inputs, outputs = (list(np.load(folder / name)) if is_graph_def else [] for name in ("inputs.npz", "expected.npz"))
    return Conversion(model, inputs=dict.fromkeys(inputs), outputs=outputs, feed=folder / "inputs.npz")


def outcome(conversion: Conversion, target: str) -> str:
    try:
        conversion.set_target(target)
        conversion.run_all()
        if failures := [step.failure for step in conversion.steps if step.failure]:
            return f"**{failures[0]}**"
        if unsupported := unsupported_in_source(conversion.current, conversion.work.target):
            ops = sorted({problem.op for problem in unsupported})
            return f"refused: {', '.join(ops[:3])}{', …' if len(ops) > 3 else ''}"
        with tempfile.TemporaryDirectory() as folder:
            report = conversion.export(Path(folder, f"out{conversion.work.target.suffix}"))
        return MATCH if report.verdict == MATCH else f"**{report.summary()}**"
    except Exception as error:
        return f"**{type(error).__name__}: {error}**"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*/*"], help="globs over framework/case")
    parser.add_argument("--targets", nargs="+", default=[name for name in TARGET_TITLES if name != "onnx"])
    arguments = parser.parse_args()
    files = sorted({file for pattern in arguments.patterns for file in arguments.corpus.glob(f"{pattern}/case.json")})
    print(f"| Model | {' | '.join(TARGET_TITLES[name] for name in arguments.targets)} |")
    print("|---" * (1 + len(arguments.targets)) + "|")
    totals = {name: Counter[str]() for name in arguments.targets}
    for folder in (file.parent for file in files if "model" in json.loads(file.read_text())):
        conversion = open_case(folder)
        cells = {name: outcome(conversion, name) for name in arguments.targets}
        for name, cell in cells.items():
            totals[name]["failed" if cell.startswith("**") else cell.partition(":")[0]] += 1
        print(f"| {folder.parent.name}/{folder.name} | {' | '.join(cells.values())} |", flush=True)
    sums = (", ".join(f"{count} {kind}" for kind, count in sorted(total.items())) for total in totals.values())
    print(f"| Total | {' | '.join(sums)} |")
    return int(any(total["failed"] for total in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
