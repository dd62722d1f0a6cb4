"""Run a GraphDef with Grappler off, and fetch every tensor that has a value."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from inspector.backends.tensorflow.worker.channels_last import in_channels_last
from inspector.backends.tensorflow.worker.half_sums import summed_in_float32
from inspector.backends.tensorflow.worker.safety import why_not_run
from inspector.backends.tensorflow.worker.tables import contents_in, filled_on_use
from inspector.errors import first_line

_FAILED_NODE = re.compile(r"\{\{node ([^}\s]+)\}\}|[Nn]ode '([^']+)'|node named (\S+)")
_MAX_FAILURES = 25


def session_config() -> Any:
    """Grappler would fuse away the tensors that we are after."""
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1
    return config


def _node(tensor: str) -> str:
    return tensor.lstrip("^").split(":")[0]


def _tensor(text: str) -> str:
    return text if ":" in text or text.startswith("^") else f"{text}:0"


def _is_input(node: Any) -> bool:
    return node is None or node.op.startswith("Placeholder")


class Graph:
    """A GraphDef with these tensors cut off to be fed. It keeps its session, which the next sample can use again."""

    def __init__(self, graph_def: Any, fed: Sequence[str], widens_sums: bool = True) -> None:
        self._source, self._widens_sums = graph_def, widens_sums
        self.nodes = {node.name: node for node in graph_def.node}
        self._looped = _in_loops(self.nodes)
        self.blocked: dict[str, str] = {}
        self._tables = contents_in(graph_def)
        self._stand_ins = {name: f"inspector_input_{index}:0" for index, name in enumerate(fed)}
        self._inputs = {name: own for name, own in self._stand_ins.items() if _is_input(self.nodes.get(_node(name)))}
        """Fetching one of these gives what is fed. Any other tensor gives what its node computes."""
        self._feeds: dict[str, np.ndarray] = {}
        self._session: Any = None
        self._in_session: set[object] = set()
        self._readers: dict[str, list[str]] = defaultdict(list)
        for node in graph_def.node:
            node.device = ""
            for key in ("_class", "_output_shapes", "_XlaMustCompile"):
                node.attr.pop(key, None)
            inputs = [_tensor(text) for text in node.input if not text.startswith("^") or self._decides_running(text)]
            node.input[:] = [self._stand_ins.get(text, text) for text in inputs]
            for text in node.input:
                self._readers[_node(text)].append(node.name)

    def compute(self, feeds: Sequence[np.ndarray], fetch: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """The tensors that could be computed, and for the others, why not."""
        self.blocked, self._feeds, values = {}, dict(zip(self._stand_ins.values(), feeds, strict=True)), {}
        for name in self.needed(fetch):
            is_settled = name in self.blocked or name in self._tables
            if not is_settled and (reason := why_not_run(self.nodes[name], self._source.library)):
                self.block(name, reason)
        for _ in range(_MAX_FAILURES):
            try:
                values = self.run([n for n in fetch if n in self._inputs or _node(n) not in self.blocked])
                break
            except tf.errors.ResourceExhaustedError as error:
                raise MemoryError from error
            except (tf.errors.OpError, ValueError) as error:
                self.blame(error, fetch)
        missing = [name for name in fetch if name not in values]
        return values, {name: self.blocked.get(_node(name), "it has no value on this input") for name in missing}

    def _decides_running(self, control: str) -> bool:
        """Other control inputs only order side effects, such as asserts, and would drag those in."""
        if _node(control) in self._looped:  # it may be all that puts a constant inside the loop
            return True
        node = self.nodes.get(_node(control))
        if node is not None and node.op == "Identity" and node.input:
            node = self.nodes.get(_node(node.input[0]))
        return node is not None and node.op in ("Switch", "Merge", "Enter") and "AssertGuard" not in node.name

    def needed(self, fetch: list[str]) -> list[str]:
        """Names of nodes, each after its inputs but for a loop's back edge."""
        order: dict[str, None] = {}
        entered: set[str] = set()
        pending = [_node(name) for name in reversed(fetch) if name not in self._inputs]
        while pending:
            name = pending[-1]
            if name in self.nodes and name not in entered:
                entered.add(name)
                pending += [each for each in map(_node, self.nodes[name].input) if each not in entered]
            elif pending.pop() in self.nodes:
                order.setdefault(name)
        return list(order)

    def block(self, name: str, reason: str) -> None:
        self.blocked[name] = reason
        pending = [name]
        while pending:
            for reader in self._readers[pending.pop()]:
                if reader not in self.blocked:
                    self.blocked[reader] = f"it needs {name}, which TensorFlow did not run ({reason})"
                    pending.append(reader)

    def blame(self, error: Exception, fetch: list[str]) -> None:
        message = str(getattr(error, "message", error))
        named = [name.split("/inspector_")[0] for groups in _FAILED_NODE.findall(message) for name in groups if name]
        culprits = [name for name in named if name in self.nodes and name not in self.blocked]
        lines = [line.strip() for line in message.splitlines() if line.strip()]
        said = next((a for a, b in itertools.pairwise(lines) if b.startswith("[[")), first_line(error))
        for name in culprits[:1] or map(_node, fetch):
            if name not in self.blocked:
                self.block(name, f"TensorFlow says: {said[:400]}")

    def run(self, fetch: list[str]) -> dict[str, Any]:
        order = self.needed(fetch)
        session = self._session_with(order)
        absent, opaque = self._without_value(order, session), (tf.resource, tf.variant)
        wanted = {name: self._inputs.get(name, name) for name in fetch if not {name, _node(name)} & absent}
        plain = {n: each for n, each in wanted.items() if session.graph.get_tensor_by_name(each).dtype not in opaque}
        return session.run(plain, self._feeds)

    def _session_with(self, order: list[str]) -> Any:
        dtypes = {n: tf.string if a.dtype.kind in "SU" else tf.as_dtype(a.dtype) for n, a in self._feeds.items()}
        if self._session is None or not self._in_session.issuperset([*order, *dtypes.items()]):
            part = tf.compat.v1.GraphDef(library=self._source.library, versions=self._source.versions)
            for name in order:
                table = self._tables.get(name)
                for node in filled_on_use(name, table) if table else in_channels_last(self.nodes[name]):
                    part.node.extend(summed_in_float32(node) if self._widens_sums else [node])
            for name, dtype in dtypes.items():
                part.node.add(name=_node(name), op="Placeholder").attr["dtype"].type = dtype.as_datatype_enum
            with tf.Graph().as_default() as graph:
                tf.import_graph_def(part, name="")
            self._session = tf.compat.v1.Session(graph=graph, config=session_config())
            self._in_session = {*order, *dtypes.items()}
        return self._session

    def _without_value(self, order: list[str], session: Any) -> set[str]:
        """Nodes inside loops, and branches that are not taken. Fetching one of them fails the whole run."""
        in_loops, dead = self._looped, set()
        truths: dict[str, bool] = {}
        for name in order:
            node = self.nodes[name]
            verdicts = [text in dead or _node(text) in dead for text in node.input]
            if any(verdicts) and (node.op != "Merge" or name in in_loops or all(verdicts)):
                dead.add(name)
            elif node.op in ("Switch", "RefSwitch") and name not in in_loops:
                predicate = node.input[1]
                if predicate not in truths:
                    truths[predicate] = bool(session.run(predicate, self._feeds))
                dead.add(f"{name}:{int(not truths[predicate])}")
        return dead | in_loops


def _in_loops(nodes: dict[str, Any]) -> set[str]:
    readers = defaultdict(list)
    for name, node in nodes.items() if any(node.op in ("Enter", "RefEnter") for node in nodes.values()) else ():
        for text in node.input:
            readers[_node(text)].append(name)
    depth = {name: 0 for name, node in nodes.items() if readers and not any(_node(t) in nodes for t in node.input)}
    reached = list(depth)
    for name in reached:
        depth[name] += nodes[name].op in ("Enter", "RefEnter")
        depth[name] -= nodes[name].op in ("Exit", "RefExit")
        for reader in readers[name]:
            if reader not in depth:
                depth[reader] = depth[name]
                reached.append(reader)
    return {name for name, level in depth.items() if level > 0}
