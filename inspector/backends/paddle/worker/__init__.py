"""Everything that needs Paddle itself. Imported in a worker process only."""

import tempfile
from pathlib import Path

import numpy as np
import paddle

from inspector.backends.paddle.format import decode_program
from inspector.backends.paddle.worker.running import Run
from inspector.backends.paddle.worker.safety import why_not_run
from inspector.workers.results import Results, captures


@captures
def capture(
    model: Path,
    feeds: dict[str, np.ndarray],
    fetch: list[str],
    results: Results,
    parameters: list[str],
    convertible: list[str],
    is_json: bool,
) -> str:
    program = decode_program(model.read_bytes(), is_json)
    arrays = {name: np.array(array) for name, array in feeds.items()}
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(program, list(map(Path, parameters)), arrays, Path(scratch))
        values, reasons = run.compute(fetch, lambda op: why_not_run(op, convertible))
    for name in fetch:
        if name in values:
            results.add(name, values[name])
        else:
            results.failures[name] = (reasons.get(name, "it has no value on this input"), False)
    return f"PaddlePaddle {paddle.__version__}"
