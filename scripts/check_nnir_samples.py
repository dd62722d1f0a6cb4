"""Check the NNIR reader against folders that AMD's own reader and generator accepted.

Every op of a sample must lower. Where it has inputs.npz and expected.npz, its outputs must also agree.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from inspector import Conversion
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from inspector.errors import InspectorError
from inspector.progress import Progress
from inspector.workers.measure import measure
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import Stored


def check(sample: Path, folder: Path) -> str:
    """What was seen. A failure raises `InspectorError`."""
    conversion = Conversion(sample)
    conversion.run_all(until="lower")
    conversion.export(folder / "model.onnx", verify=False)
    if not (sample / "expected.npz").exists():
        return f"{conversion.steps[0].node_count} nodes lower"
    feeds, expected = {}, dict(np.load(sample / "expected.npz"))
    for name, array in np.load(sample / "inputs.npz").items():
        feeds[name] = Stored(folder / f"{name}.npy")
        np.save(feeds[name].file, array)
    run = Runner(ONNX_RUNTIME, folder / "model.onnx").run(feeds, list(expected), Progress(), folder=folder / "run")
    errors = []
    for name, wanted in expected.items():
        if name not in run.files:
            raise InspectorError(f"{name} was not computed")
        difference = measure(wanted.reshape(wanted.shape + (1,) * (4 - wanted.ndim)), np.load(run.files[name]))
        if difference.exceeds(1e-4):
            raise InspectorError(f"{name} differs: {difference.finding or difference.error}")
        errors.append(difference.error or 0)
    return f"the outputs agree within {max(errors):.1e}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the folder that holds the samples")
    samples, failures = sorted(file.parent for file in parser.parse_args().folder.glob("*/graph.nnir")), 0
    if not samples:
        parser.error("the folder holds no samples")
    for sample in samples:
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{sample.name}: {check(sample, Path(folder))}")
            except InspectorError as error:
                failures += 1
                print(f"FAIL {sample.name}: {error}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
