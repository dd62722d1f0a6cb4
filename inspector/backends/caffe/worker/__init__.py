"""A plain NumPy interpreter of Caffe's layers. Imported in a worker process only.

It is the reference that the lowering of Caffe is checked against, so the two must share no layer logic.
"""

from pathlib import Path
from typing import Any

from inspector.backends.caffe.format.net import load_net
from inspector.backends.caffe.worker.running import run_layers
from inspector.workers.tensor_files import Results, load_tensor


def capture(model: str, feeds: dict[str, Any], fetch: list[str], folder: str, weights: str | None) -> dict[str, Any]:
    """`model` is a .prototxt, or the .caffemodel that `weights` is too."""
    net, results = load_net(Path(model), Path(weights) if weights else None), Results(folder)
    run_layers(net.layers, {name: load_tensor(*stored) for name, stored in feeds.items()}, fetch, results)
    return results.reply("Graph Inspector's NumPy interpreter of Caffe", outputs=net.outputs)
