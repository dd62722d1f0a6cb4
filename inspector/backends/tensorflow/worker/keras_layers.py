"""Which name scope of a traced Keras model belongs to which layer. Keras renames scopes, so it takes watching."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from inspector.names import Names

Layers = dict[str, list[tuple[str, str]]]
"""For a name scope or a node, the path and the class of each layer around it."""


@contextlib.contextmanager
def watching_layers(model: Any) -> Iterator[Layers]:
    """Notes the layers that are called meanwhile. One that is called twice gets two paths."""
    found: Layers = {}
    paths, around = Names(), list[tuple[str, str]]()

    def watch(layer: Any) -> None:
        call = layer.call

        @functools.wraps(call)
        def noting(*arguments: Any, **named: Any) -> Any:
            graph, scope = tf.compat.v1.get_default_graph(), tf.get_current_name_scope()
            first = len(graph.get_operations()) if scope in found else None  # Keras 2 goes back into a scope
            around.append(
                (paths.claim(f"{around[-1][0]}/{layer.name}" if around else layer.name), type(layer).__name__)
            )
            found.setdefault(scope, chain := list(around))
            try:
                return call(*arguments, **named)
            finally:
                around.pop()
                for op in () if first is None else graph.get_operations()[first:]:
                    found.setdefault(op.name, chain)

        vars(layer)["call"] = noting

    layers = {id(layer): layer for layer in _layers_in(model) if "call" not in vars(layer)}.values()
    for layer in layers:
        watch(layer)
    try:
        yield found
    finally:
        for layer in layers:
            del vars(layer)["call"]


def _layers_in(model: Any) -> Iterator[Any]:
    for layer in getattr(model, "layers", ()):
        yield layer
        yield from _layers_in(layer)
