"""Which layers of a comparison vouch for which nodes, and for which sites of a pass."""

from collections.abc import Iterable

import onnx_ir as ir

from inspector.compare.reports.report import Layer, Report
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_nodes, input_of, name_of
from inspector.passes.base import Site

_SEVERITY = {"ok": 0, "inherited": 0, "unchecked": 1, "fault": 2}


def _badness(layer: Layer) -> tuple[int, float]:
    return _SEVERITY[layer.status], layer.local_error or 0


def layers_of_sites(model: ir.Model, sites: Iterable[Site], report: Report) -> dict[str, Layer]:
    """For each site, the worst of the layers that its remaining nodes are part of."""
    rows: dict[str, list[Layer]] = {}
    for layer in report.layers:
        rows.setdefault(layer.node or "", []).append(layer)
    worst: dict[str, Layer] = {}
    for node in reversed(model.graph):
        # A node with no row of its own belongs to the layers that follow it.
        later = [worst[name_of(reader)] for reader in node.successors() if reader.name in worst]
        if layers := [row for each in all_nodes([node]) for row in rows.get(name_of(each), ())] or later:
            worst.update(dict.fromkeys(map(name_of, all_nodes([node])), max(layers, key=_badness)))
    touched = {site.id: [worst[name] for name in site.nodes if name in worst] for site in sites}
    return {site_id: max(layers, key=_badness) for site_id, layers in touched.items() if layers}


def rounded_nodes(model: ir.Model, report: Report) -> dict[str, str]:
    """For each quantiser that has no row, the node with a row whose result it rounds."""
    owners = {layer.node: layer.node for layer in report.layers if layer.node}
    for node in model.graph:
        maker = input_of(node).producer() if kind_of(node) & (Kind.QUANTISE | Kind.DEQUANTISE) else None
        if maker is not None and maker.name in owners:
            owners.setdefault(name_of(node), owners[maker.name])
    return {name: owner for name, owner in owners.items() if name != owner}
