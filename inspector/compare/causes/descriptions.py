"""What an error looks like, for a fault whose cause is unknown."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing, has_reference
from inspector.compare.reports.report import Layer
from inspector.compare.trial import Trial
from inspector.graph.excerpts import nodes_between
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import dependencies
from inspector.graph.texts import node_text

_MOST_NODES = 6


def described(trial: Trial, pairing: Pairing, rows: dict[Pair, Layer]) -> dict[Pair, Layer]:
    """With the shape of each error, and the nodes of both sides for the user to read side by side."""
    reference, cuts = trial.reference, pairing.cuts
    names = [pair.converted for pair, row in rows.items() if not row.note and has_reference(pair.origin, reference)]
    arrays, found = trial.arrays(trial.feeds(cuts, names), names) if names else {}, {}
    stops, order = {trial.tensors[name] for name in cuts}, {node: n for n, node in enumerate(reference.source.graph)}
    for pair, row in rows.items():
        if not row.note and (actual := arrays.get(pair.converted)) is not None:
            expected = reference.stored(pair.origin).load()
            if actual.size == expected.size and (row.local_error or 0) > (row.tolerance or 0):
                row = replace(row, note=describe_error(expected, actual.reshape(expected.shape), row.tolerance or 0))
        above = {cuts[name].tensor for name in pair.layer.above if name in cuts}
        ours = sorted(
            reference.source.layer_ending_at(pair.source, above | pairing.sources), key=lambda node: order.get(node, 0)
        )
        theirs = _reading_data(nodes_between([trial.tensors[pair.converted]], stops), stops)
        found[pair] = replace(row, source_nodes=_lines(ours), converted_nodes=_lines(theirs))
    return found


def _reading_data(nodes: list[ir.Node], stops: set[ir.Value]) -> list[ir.Node]:
    data, found = set(stops), []
    for node in nodes:
        if Kind.MEASURE not in kind_of(node) and not data.isdisjoint(dependencies(node)):
            data.update(node.outputs)
            found.append(node)
    return found


def _lines(nodes: list[ir.Node]) -> str | None:
    working = [node for node in nodes if Kind.COPY not in kind_of(node)] or nodes
    return "\n".join(["…"] * (len(working) > _MOST_NODES) + list(map(node_text, working[-_MOST_NODES:]))) or None


def describe_error(expected: np.ndarray, actual: np.ndarray, tolerance: float) -> str:
    """Both in the converted layout, whose channels are taken to be axis 1 or, failing that, the last."""
    if expected.dtype.kind != "f":
        return f"{np.count_nonzero(expected != actual):,} of {expected.size:,} elements differ"
    a, b = expected.astype(np.float64), actual.astype(np.float64)
    for is_odd, word in ((np.isnan, "NaN"), (np.isinf, "overflow")):
        if (odd := is_odd(b) & ~is_odd(a)).any():
            first = [int(index) for index in np.unravel_index(odd.argmax(), odd.shape)]
            return f"The first {word} is here, at {first}, in {odd.sum():,} of {odd.size:,} elements"
    a, b = np.nan_to_num(a, posinf=0, neginf=0), np.nan_to_num(b, posinf=0, neginf=0)
    limit = tolerance * np.abs(a).max(initial=0)
    is_wrong = np.abs(a - b) > limit
    if is_wrong.ndim > 2 and min(is_wrong.shape[2:]) > 2:
        for width in range(1, (min(is_wrong.shape[2:]) + 1) // 2)[:3]:
            if not is_wrong[(slice(None), slice(None), *[slice(width, -width)] * (is_wrong.ndim - 2))].any():
                return f"Only the border is wrong, {width} deep"
    for axis in dict.fromkeys([1, a.ndim - 1]) if a.ndim > 1 else ():
        rows = [np.moveaxis(each, axis, 0).reshape(a.shape[axis], -1) for each in (a, b)]
        if text := _by_channel(rows[0], rows[1], limit):
            return text
    return f"{is_wrong.mean():.0%} of the elements are wrong, by up to {np.abs(a - b).max():.3g}"


def _by_channel(a: np.ndarray, b: np.ndarray, limit: float) -> str | None:
    wrong = np.flatnonzero((np.abs(a - b) > limit).any(1))
    if 0 < len(wrong) <= len(a) // 2:
        listed = ", ".join(map(str, wrong[:8])) + (", …" if len(wrong) > 8 else "")
        return f"Only {len(wrong)} of {len(a)} channels {'is' if len(wrong) == 1 else 'are'} wrong: {listed}"
    if a.shape[1] < 4:  # a line through so few points proves nothing
        return None
    shift = (b - a).mean(1, keepdims=True)
    if np.abs(a + shift - b).max() <= limit:
        return f"Each channel is off by a constant, from {shift.min():.3g} to {shift.max():.3g}"
    for centred, words in ((False, "scaled"), (True, "scaled and shifted")):
        x, y = (each - each.mean(1, keepdims=True) * centred for each in (a, b))
        scale = (x * y).sum(1, keepdims=True) / np.maximum((x * x).sum(1, keepdims=True), 1e-300)
        if np.abs(x * scale - y).max() <= limit:
            return f"Each channel is {words}, by a factor from {scale.min():.4g} to {scale.max():.4g}"
    return None
