"""Check the NumPy interpreter of Caffe, alone, against outputs recorded from Caffe or OpenCV.

Each case is a folder with the model, a case.json whose "model" names it, inputs.npz and expected.npz.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from inspector.backends.caffe.worker import capture
from inspector.errors import InspectorError

TOLERANCE = 1e-4


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape:
        return math.inf
    difference = float(np.abs(actual.astype(np.float64) - expected).max(initial=0))
    error = difference / (float(np.abs(expected).max(initial=0)) or sys.float_info.min)
    return math.inf if math.isnan(error) else error


def check(case: Path, folder: Path) -> float:
    """The worst error of the case's outputs. Prints what is wrong."""
    model = case / json.loads((case / "case.json").read_text("utf-8-sig"))["model"]
    inputs, expected = dict(np.load(case / "inputs.npz")), dict(np.load(case / "expected.npz"))
    feeds = {name: [str(folder / f"input{index}.npy")] for index, name in enumerate(inputs)}
    for name, (file,) in feeds.items():
        np.save(file, inputs[name])
    try:
        reply = capture(str(model), feeds, list(expected), str(folder), weights=str(model.with_suffix(".caffemodel")))
    except InspectorError as error:
        print(f"{case.name}: {error}")
        return math.inf
    errors = []
    for name, wanted in expected.items():
        if name in reply["failures"]:
            errors.append(math.inf)
            print(f"{case.name}, {name}: {reply['failures'][name][0]}")
            continue
        actual = np.load(folder / reply["files"][name])
        errors.append(relative_error(actual, wanted))
        if errors[-1] > TOLERANCE:
            print(f"{case.name}, {name}: error {errors[-1]:.1e}, shape {actual.shape} for {wanted.shape}")
    return max(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS_FOLDER", help="the folder that holds the cases")
    corpus, errors = parser.parse_args().corpus, {}
    for file in sorted(corpus.glob("*/case.json")):
        with tempfile.TemporaryDirectory() as folder:
            errors[file.parent.name] = check(file.parent, Path(folder))
    if not errors:
        parser.error(f"{corpus} holds no cases")
    passed, worst = sum(error <= TOLERANCE for error in errors.values()), max(errors, key=errors.__getitem__)
    print(f"{passed} of {len(errors)} cases pass. The worst error is {errors[worst]:.1e}, in {worst}.")
    return 0 if passed == len(errors) else 1


if __name__ == "__main__":
    sys.exit(main())
