"""Two runs of a model that rounds, to float16 or by quantisers, part ways at the first element that tips.

Its layers are checked against the frozen graph's run. If the outputs came from another, the last layer would get the
blame for all that lies between the two.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from inspector.backends.tensorflow.kinds import KINDS
from inspector.backends.tensorflow.worker.half_sums import HALVES, is_half_sum
from inspector.backends.tensorflow.worker.loaded import Loaded
from inspector.backends.tensorflow.worker.running import Graph
from inspector.graph.kinds import Kind
from inspector.workers.measure import measure
from inspector.workers.tensor_files import as_array

_QUANTISERS = {op for kind, ops in KINDS.items() if Kind.QUANTISER in kind for op in ops.split()}
_FURTHEST_APART = 0.02


def differ_by_rounding(
    loaded: Loaded, feeds: Mapping[str, np.ndarray], frozen: Mapping[str, Any], saved: Mapping[str, Any]
) -> bool:
    """Whether the model rounds, and that explains any gap between the frozen graph's outputs and its own."""
    nodes = loaded.graph_def.node
    if not any(node.op in _QUANTISERS or any(each.type in HALVES for each in node.attr.values()) for node in nodes):
        return False
    if _agree(frozen, saved):
        return True
    if not any(map(is_half_sum, nodes)):
        return False
    graph = Graph(copy.deepcopy(loaded.graph_def), [loaded.inputs[key] for key in feeds], widens_sums=False)
    values, _ = graph.compute(list(feeds.values()), list(loaded.outputs.values()))
    return _agree({key: values.get(tensor) for key, tensor in loaded.outputs.items()}, saved)


def _agree(ours: Mapping[str, Any], saved: Mapping[str, Any]) -> bool:
    pairs = ((as_array(ours[key]), as_array(saved[key])) for key in saved)
    return all(a is not None and b is not None and not measure(a, b).exceeds(_FURTHEST_APART) for a, b in pairs)
