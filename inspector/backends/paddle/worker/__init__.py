"""Everything that needs Paddle itself. Imported in a worker process only."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from inspector.backends.paddle.format import decode_program
from inspector.backends.paddle.worker.running import Run
from inspector.backends.paddle.worker.safety import why_not_run
from inspector.workers.tensor_files import Results, load_tensor


def capture(
    model: str,
    feeds: dict[str, Any],
    fetch: list[str],
    folder: str,
    parameters: list[str],
    convertible: list[str],
    is_json: bool,
) -> dict[str, Any]:
    program, results = decode_program(Path(model).read_bytes(), is_json), Results(folder)
    arrays = {name: np.array(load_tensor(*stored), order="C") for name, stored in feeds.items()}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        run = Run(program, list(map(Path, parameters)), arrays, Path(scratch))
        values, reasons = run.compute(fetch, lambda op: why_not_run(op, convertible))
    for name in fetch:
        if name in values:
            results.add(name, values[name])
        else:
            results.failures[name] = (reasons.get(name, "it has no value on this input"), False)
    return results.reply(f"PaddlePaddle {paddle.__version__}")
