"""Runs the layers that some tensors need, and keeps each tensor only until its last reader."""

import inspect
from collections.abc import Mapping

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker import (
    detection,  # noqa: F401
    elementwise,  # noqa: F401
    linear,  # noqa: F401
    normalising,  # noqa: F401
    shaping,  # noqa: F401
    spatial,  # noqa: F401
)
from inspector.backends.caffe.worker.definitions import DEFINITIONS, Unsupported, require
from inspector.errors import first_line
from inspector.workers.results import Results
from inspector.workers.walks import needed


def run_layers(layers: list[Layer], feeds: Mapping[str, np.ndarray], fetch: list[str], results: Results) -> None:
    """Readers of a fed tensor see the fed value, while fetching it gives what its producer computes."""
    wanted, written = set(fetch), {top for layer in layers for top in layer.tops}
    layers = [layers[place] for place in needed([(each.bottoms, each.tops) for each in layers], wanted, feeds)]
    last_readers = {name: layer for layer in layers for name in layer.bottoms}
    values: dict[str, np.ndarray] = {}
    causes = {name: f"the input {name} is not fed" for name in last_readers.keys() - written - feeds.keys()}

    def fail(layer: Layer, cause: str, reason: str, is_models_fault: bool) -> None:
        causes.update({top: cause for top in layer.tops if top not in feeds})
        results.failures.update({top: (reason, is_models_fault) for top in layer.tops if top in wanted})

    def run(layer: Layer) -> None:
        try:
            tops = _compute(layer, [feeds[name] if name in feeds else values[name] for name in layer.bottoms])
        except Exception as error:  # whatever stops one layer, the others are still of use
            cause = f"the {layer.type} layer {layer.name} cannot be computed: {first_line(error)}"
            fail(layer, cause, cause, not isinstance(error, Unsupported | MemoryError))
            return
        for name, top in zip(layer.tops, tops, strict=True):
            if name in wanted:
                results.add(name, top)
            if name in last_readers and name not in feeds:
                values[name] = top

    for name in fetch:
        if name in feeds and name not in written:
            results.add(name, np.asarray(feeds[name], np.float32))
        elif name not in written:
            results.failures[name] = ("no layer writes it, and it is not fed", False)
    for layer in layers:
        if lost := next((name for name in layer.bottoms if name in causes), None):
            fail(layer, causes[lost], f"it needs {lost}, and {causes[lost]}", False)
        else:
            run(layer)
        for name in layer.bottoms:
            if last_readers[name] is layer:
                values.pop(name, None)


def _compute(layer: Layer, bottoms: list[np.ndarray]) -> list[np.ndarray]:
    """A layer works in float64, and its tops are rounded to float32 once."""
    definition = DEFINITIONS.get(layer.type)
    if layer.problem or definition is None:
        raise Unsupported(layer.problem or "the interpreter lacks this type of layer")
    try:
        inspect.signature(definition).bind(layer, *bottoms)
    except TypeError:
        raise ValueError(f"it has the wrong number of bottoms, {len(bottoms)}") from None
    with np.errstate(all="ignore"):  # NaN and Inf are results like any other
        computed = definition(layer, *(np.asarray(bottom, np.float64) for bottom in bottoms))
        tops = computed if isinstance(computed, list) else [computed]
        require(len(tops) == len(layer.tops), f"it lists {len(layer.tops)} tops, but computes {len(tops)}")
        return [np.asarray(top, np.float32, order="C") for top in tops]
