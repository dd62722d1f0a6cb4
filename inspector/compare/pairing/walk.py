"""Pair a conversion's tensors with its source's, by running it node by node.

Each node runs on what its inputs should be: the reference's value where they are paired. Its result is looked for just
downstream of those pairs. A result with no twin is normal, since converters split and merge ops, so we carry on. Only
when the walk fails to find the source again is there a fault, and we go back to find which tensor it is in.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import onnx_ir as ir

from inspector.compare.causes import Suspect, fixes_for
from inspector.compare.causes.facts import SourceFacts, activation_after
from inspector.compare.causes.layers import LayerRunner
from inspector.compare.pairing.pairs import data_dependent, is_random
from inspector.compare.pairing.twins import Twin, Twins, is_heavy, orders_giving, usual_orders
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dependencies, is_read, name_of, numpy_type, upstream
from inspector.graph.op_kinds import ACTIVATIONS
from inspector.graph.permutations import Perm, is_identity, permute
from inspector.progress import Progress
from inspector.workers.runner import Stored
from inspector.workers.tensor_files import load_tensor

_LOST_AFTER_HEAVY_OPS, _LOST_AFTER_NODES = 3, 40
_SUSPECTS, _LOOK_AHEAD, _MOST_GUESSES = 6, 3, 8
_FLAT = 0.1  # the share of saturated elements beyond which a few wrong channels could all be among them
_NEVER_AN_ACTIVATION = ("AveragePool", "GlobalAveragePool", "Resize", "Flatten", "Reshape", "Pad", "Concat")

Culprit = tuple[ir.Value, Twin]


@dataclass(frozen=True)
class _Known:
    stored: Stored
    anchors: frozenset[ir.Value]
    """The source tensors at the nearest pairs above, or its own twin."""
    orders: tuple[Perm | None, ...] = ()
    """The axis order that it inherits, if any."""
    heavy_ops: int = 0
    """Since those pairs."""
    trail: frozenset[ir.Node] = frozenset()
    """The unpaired nodes since those pairs that have not been looked into."""


class Walk:
    def __init__(self, model: ir.Model, twins: Twins, facts: SourceFacts, progress: Progress) -> None:
        self._twins, self._facts, self._progress = twins, facts, progress
        self._scope, self._runner = Scope(model), LayerRunner(model, progress)
        self._varying, live = data_dependent(model), upstream(model.graph.outputs)
        self._nodes = [node for node in model.graph if node in live]
        self._position = {node: index for index, node in enumerate(self._nodes)}
        self._known: dict[ir.Value, _Known] = {}
        self._decided: dict[ir.Value, Twin | None] = {}
        self._ran_on: dict[ir.Node, list[Stored]] = {}
        self._computed = set(model.graph.inputs)
        self._doubts: dict[ir.Value, frozenset[ir.Node]] = {}
        """Unpaired layers above a tensor that would agree even if they were wrong."""
        self._pinned: set[ir.Value] = set()
        self.pairs: dict[ir.Value, Twin] = {}
        self.culprits = 0
        self.results: dict[ir.Value, Path] = {}
        """What each node gave when it last ran."""
        self.shapes: dict[ir.Value, tuple[int, ...]] = {}

    def run(self, inputs: Mapping[ir.Value, Twin], pins: Mapping[ir.Value, Twin | None]) -> None:
        self._decided.update(pins)
        self._pinned.update(pins)
        for value, twin in inputs.items():
            self._pair(value, twin)
        index = 0
        while index < len(self._nodes):
            node = self._nodes[index]
            if index % 20 == 0:
                self._progress.report(f"Pairing tensors: node {index + 1} of {len(self._nodes)}")
            self._step(node)
            index += 1
            for value in node.outputs:
                doubted = self._doubts.pop(value, None)
                if doubted is None and not self._is_lost(value):
                    continue
                if (culprit := self._find_culprit(doubted or self._known[value].trail)) is None:
                    self._give_up(value)
                    continue
                self._decided[culprit[0]] = culprit[1]
                self.culprits += 1
                self._pair(*culprit)
                index = self._position[culprit[0].producer() or node] + 1
                break

    def _step(self, node: ir.Node) -> None:
        inputs = [value for value in dependencies(node) if value in self._computed]
        draws = is_random(node, self._scope.model)
        if not inputs and not draws:
            return
        self._computed.update(node.outputs)
        above = [self._known[value] for value in inputs if value in self._known]
        if len(above) < len(inputs) or self._ran_on.get(node) == [each.stored for each in above]:
            return
        self._ran_on[node] = [each.stored for each in above]
        data = [self._known[value] for value in inputs if value in self._varying] or above
        anchors = frozenset().union(*(each.anchors for each in data))
        heavy_ops = max((each.heavy_ops for each in data), default=0) + is_heavy(node)
        trail = frozenset([node]).union(*(each.trail for each in data))
        outputs = list(filter(is_read, node.outputs))
        files = self._runner.run(outputs, {value: self._known[value].stored for value in inputs})
        for value in outputs:
            self.pairs.pop(value, None)
            self._known.pop(value, None)
            if value in files:
                actual = load_tensor(files[value])
                orders = _inherited(node, data, actual.ndim)
                self.shapes[value], self.results[value] = actual.shape, files[value]
                self._known[value] = _Known(Stored(files[value]), anchors, orders, heavy_ops, trail)
                if value not in self._varying:
                    self._known[value] = _Known(Stored(files[value]), anchors)
                elif value not in self._decided:
                    nearby, taken = self._twins.below(anchors, heavy_ops + 1), (t.source for t in self.pairs.values())
                    if draws and (twin := self._twins.random(node, actual.shape, set(taken))):
                        self._pair(value, twin)
                    elif twin := self._twins.best(actual, nearby, orders or usual_orders(actual.ndim), any_order=True):
                        if any(map(is_heavy, trail - {node})) and self._hides_errors(node, twin):
                            self._doubts[value] = trail
                        self._pair(value, twin)
            if twin := self._decided.get(value):
                self._pair(value, twin)

    def _hides_errors(self, node: ir.Node, twin: Twin) -> bool:
        return self._twins.hides_errors(twin, node) or self._twins.saturated_share(twin.source) > _FLAT

    def _pair(self, value: ir.Value, twin: Twin) -> None:
        self.pairs[value], orders = twin, (twin.axes, *twin.other_orders)
        self._known[value] = _Known(self._stored(value, twin), frozenset([twin.source]), orders)

    def _stored(self, value: ir.Value, twin: Twin) -> Stored:
        dtype = numpy_type(value)
        file = self._twins.reference.files[name_of(twin.source)]
        return Stored(file, twin.axes, dtype.name if dtype is not None and dtype.kind in "fiu" else None)

    def _is_lost(self, value: ir.Value) -> bool:
        known = self._known.get(value)
        if known is None or not known.trail:
            return False
        is_far = sum(map(is_heavy, known.trail)) >= _LOST_AFTER_HEAVY_OPS or len(known.trail) > _LOST_AFTER_NODES
        return is_far or value.is_graph_output()

    def _give_up(self, value: ir.Value) -> None:
        searched = self._known[value].trail
        for each, known in self._known.items():
            if known.trail & searched:
                self._known[each] = _Known(known.stored, known.anchors, known.orders, known.heavy_ops)

    def _find_culprit(self, unpaired: frozenset[ir.Node]) -> Culprit | None:
        """From the strongest evidence to the weakest. The closest tensor by value is no evidence at all."""
        trail = sorted(unpaired, key=self._position.__getitem__)
        suspects = [node for node in trail if node.outputs[0] not in self._decided][:_SUSPECTS]
        entries = dict.fromkeys(value for node in suspects for value in dependencies(node) if value in self.pairs)
        entering = [value for value in entries if value.producer() is not None and value not in self._pinned]
        # If an activation reads it, that one is to blame rather than a missing one before it.
        entering = [v for v in entering if not any(node.op_type in ACTIVATIONS for node in v.consumers())]
        inner = [value for node in suspects if (value := node.outputs[0]) in self._known and value not in self.pairs]
        searches = (
            (self._by_what_follows(value, trail) for value in entering if value not in self._decided),
            (self._by_lost_activation(value, trail) for value in entering),
            (self._by_repair(node, trail, {}) for node in suspects),
            (self._by_what_follows(value, trail, repairs) for value in inner for repairs in (False, True)),
        )
        return next((culprit for search in searches for culprit in search if culprit), None)

    def _chain_from(self, node: ir.Node, trail: list[ir.Node]) -> list[ir.Value]:
        chain = [node.outputs[0]]
        while len(chain) < _LOOK_AHEAD and (reader := _reader_in(chain[-1], trail)):
            chain.append(reader.outputs[0])
        return [value for value in chain if value in self._known]

    def _given(self, chain: list[ir.Value]) -> dict[ir.Value, Stored]:
        nodes = [node for value in chain if (node := value.producer()) is not None]
        read = [value for node in nodes for value in dependencies(node) if value in self._known and value not in chain]
        return {value: self._known[value].stored for value in read}

    def _nearby(self, value: ir.Value) -> list[ir.Value]:
        known = self._known[value]
        return [each for each in self._twins.below(known.anchors, known.heavy_ops) if each not in known.anchors]

    def _orders(self, value: ir.Value) -> list[Perm | None]:
        return list(self._known[value].orders or usual_orders(len(self.shapes[value])))

    def _by_repair(self, node: ir.Node, trail: list[ir.Node], guess: Mapping[ir.Value, Stored]) -> Culprit | None:
        """One change to the node makes it, or a node just after it, match."""
        chain = self._chain_from(node, trail)
        if not chain or chain[0] is not node.outputs[0] or chain[0] in self.pairs:
            return None
        given, runner = self._given(chain) | dict(guess), self._runner
        if (file := runner.run(chain[:1], given).get(chain[0])) is None:
            return None
        suspect = Suspect(
            self._scope, node, load_tensor(file), self._nearby(chain[-1]), self._orders(chain[0]), self._facts
        )
        # What agrees already, below a layer that hides errors, would agree after any change.
        position = self._twins.position
        end = min((position[self.pairs[value].source] for value in chain if value in self.pairs), default=len(position))
        for fix in fixes_for(suspect):
            for value, file in runner.run(chain, given, fix.apply).items():
                # A faulty layer inherits its axis order. Choosing one by value would invent transposed kernels.
                twin = self._twins.best(load_tensor(file), self._nearby(value), self._orders(value), any_order=False)
                if twin and not twin.is_unsure and position[twin.source] < end and value not in self._decided:
                    if fix.cause == "activation" and _is_gate(twin.source) and not _is_gate(value):
                        continue  # the source's activation is x·σ(x), and this is only its σ
                    return value, twin
        return None

    def _by_what_follows(self, value: ir.Value, trail: list[ir.Node], with_repairs: bool = False) -> Culprit | None:
        """The earliest source tensor that, put in the place of `value`, makes the next op match."""
        reader = _reader_in(value, trail)
        chain = self._chain_from(reader, trail) if reader else []
        if value in self.pairs:  # what agrees already is no evidence against a pair
            chain = list(takewhile(lambda each: each not in self.pairs, chain))
        for guess in self._guesses(value) if chain and reader else ():
            fed = {value: self._stored(value, guess)}
            if with_repairs and reader is not None:
                if self._by_repair(reader, trail, fed):
                    return value, guess
                continue
            for later, file in self._runner.run(chain, self._given(chain) | fed).items():
                # The count starts again at a tensor that is paired, as a doubted softmax is.
                heavy_ops = max(self._known[later].heavy_ops - self._known[value].heavy_ops, 0)
                beyond = [
                    each for each in self._twins.below([guess.source], heavy_ops) if not _is_copy(each, guess.source)
                ]
                twin = self._twins.best(load_tensor(file), beyond, self._orders(later), any_order=False)
                if twin and not twin.is_unsure:
                    return value, guess
        return None

    def _guesses(self, value: ir.Value) -> list[Twin]:
        """Source tensors of its shape, or failing that of its rank, since the shape may be the fault."""
        orders, shape, fitting, others = self._orders(value), self.shapes[value], [], []
        for candidate in self._nearby(value):
            array, producer = self._twins.array(candidate), candidate.producer()
            if producer is not None and producer.op_type != "Identity" and array.ndim == len(shape):
                fitting += [Twin(candidate, a) for a in orders_giving(array.shape, shape, orders) if a in orders][:1]
                others.append(Twin(candidate, orders[0]))
        return (fitting or ([] if value in self.pairs else others))[:_MOST_GUESSES]

    def _by_lost_activation(self, value: ir.Value, trail: list[ir.Node]) -> Culprit | None:
        """The source goes on to an activation and nothing else, and the conversion goes straight to another layer."""
        twin, reader = self.pairs[value], _reader_in(value, trail)
        activation = activation_after(twin.source)
        if activation is None or reader is None or activation.outputs[0].name not in self._twins.reference.files:
            return None
        joins = reader.op_type == "Add" and len(set(reader.inputs) & self._varying) == 2
        if not (is_heavy(reader) or joins or reader.op_type in _NEVER_AN_ACTIVATION):
            return None
        result = activation.outputs[0]
        if self._twins.best(self._twins.array(twin.source), [result], [None], any_order=False):
            return None  # it changes nothing on this input
        return value, Twin(result, twin.axes)


def _is_gate(value: ir.Value) -> bool:
    producer = value.producer()
    return producer is not None and any(
        reader.op_type == "Mul" and not set(reader.inputs).isdisjoint(producer.inputs) for reader in value.consumers()
    )


def _reader_in(value: ir.Value, trail: list[ir.Node]) -> ir.Node | None:
    return next((node for node in trail if value in node.inputs), None)


def _is_copy(value: ir.Value, original: ir.Value) -> bool:
    while value is not original and (node := value.producer()) is not None and node.op_type == "Identity":
        value = dependencies(node)[0]
    return value is original


def _inherited(node: ir.Node, inputs: list[_Known], rank: int) -> tuple[Perm | None, ...]:
    known = [each for each in inputs if each.orders and load_tensor(each.stored.file).ndim == rank]
    if not known or node.op_type == "Reshape":
        return ()
    order = known[0].orders[0]
    if node.op_type != "Transpose":
        return known[0].orders
    turned = permute(order or tuple(range(rank)), attribute(node, "perm") or range(rank)[::-1])
    # The source may have this Transpose too, and then the order stays.
    return tuple(dict.fromkeys([None if is_identity(turned) else turned, order, None]))
