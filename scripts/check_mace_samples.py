"""Check the MACE reader against outputs of MACE's own runtime.

Each subfolder of FOLDER has a model, its inputs.npz and the runtime's expected.npz, with images in NCHW order.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from inspector import Conversion

TOLERANCE = 1e-5


def largest_error(sample: Path) -> float:
    conversion, expected = Conversion(sample), np.load(sample / "expected.npz")
    conversion.run_all(until="lower")
    with tempfile.TemporaryDirectory() as folder:
        conversion.export(Path(folder, "model.onnx"), verify=False)
        session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
    results = session.run(list(expected), dict(np.load(sample / "inputs.npz")))
    return max(
        float(np.abs(got - want).max() / np.abs(want).max()) if got.shape == want.shape else np.inf
        for got, want in zip(results, expected.values(), strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    samples = sorted(file.parent for file in parser.parse_args().folder.glob("*/expected.npz"))
    errors = {sample.name: largest_error(sample) for sample in samples}
    for name, error in errors.items():
        print(f"{'ok' if error <= TOLERANCE else 'FAIL'} {name}: {error:.1e}")
    return int(not errors or not all(error <= TOLERANCE for error in errors.values()))


if __name__ == "__main__":
    sys.exit(main())
