"""A plain NumPy interpreter of Caffe's layers. Imported in a worker process only.

It is the reference that the lowering of Caffe is checked against, so the two must share no layer logic.
"""

from pathlib import Path

import numpy as np

from inspector.backends.caffe.format.net import load_net
from inspector.backends.caffe.worker.running import run_layers
from inspector.workers.results import Results, captures


@captures
def capture(model: Path, feeds: dict[str, np.ndarray], fetch: list[str], results: Results, weights: str | None) -> str:
    """`model` is a .prototxt, or the .caffemodel that `weights` is too."""
    net = load_net(model, Path(weights) if weights else None)
    run_layers(net.layers, feeds, fetch, results)
    results.outputs = net.outputs
    return "Graph Inspector's NumPy interpreter of Caffe"
