"""What a SavedModel's lookup tables hold. Its set-up code is read to find that out, and is never run."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

from inspector import limits
from inspector.backends.tensorflow.worker.tables import FILLERS, Contents
from inspector.errors import InspectorError

v1 = tf.compat.v1
_FROM_TEXT = "InitializeTableFromTextFileV2"
_WRITERS = (*FILLERS, _FROM_TEXT, "LookupTableInsertV2", "LookupTableRemoveV2")
_WHOLE_LINE, _LINE_NUMBER = -2, -1


class _Body:
    """The main graph, or a function at one of its calls."""

    def __init__(self, nodes: Sequence[Any], functions: Mapping[str, Any], given: dict[str, Any], depth: int) -> None:
        self.nodes, self._functions, self._given, self._depth = {n.name: n for n in nodes}, functions, given, depth

    def _called(self, node: Any) -> "tuple[Any, _Body] | None":
        function = self._functions.get(node.attr["f"].func.name if "f" in node.attr else node.op)
        if function is None or self._depth >= limits.MAX_CALL_DEPTH:
            return None
        given = {arg.name: (self, text) for arg, text in zip(function.signature.input_arg, node.input, strict=False)}
        return function, _Body(function.node_def, self._functions, given, self._depth + 1)

    def maker(self, text: str) -> Any:
        """The node that a tensor comes from, behind any copies, reads and calls. None if there is none."""
        body = self
        for _ in range(1000):
            name, *rest = text.split(":")
            if name in body._given:
                body, text = body._given[name]
            elif (node := body.nodes.get(name)) is None:
                break
            elif node.op in ("Identity", "ReadVariableOp") and node.input:
                text = node.input[0]
            elif call := body._called(node):
                function, body = call
                text = function.ret[function.signature.output_arg[int(rest[-1]) if rest else 0].name]
            else:
                return node
        return None

    def writers(self, seen: set[object]) -> Iterator[tuple[Any, list[Any]]]:
        """Each node that writes to a table, with the makers of its inputs."""
        for node in self.nodes.values():
            if node.op in _WRITERS:
                yield node, [self.maker(text) for text in node.input if not text.startswith("^")]
            elif call := self._called(node):
                makers = map(self.maker, node.input)
                key = call[0].signature.name, *(each and (each.name, _identity(each)) for each in makers)
                if key not in seen:
                    seen.add(key)
                    yield from call[1].writers(seen)


def fill_tables(meta: Any, folder: Path, session: Any, frozen: Any) -> dict[str, Contents]:
    """Fill the tables of the restored `session` that `frozen` only reads. Returns them by their names in `frozen`."""
    nodes = [*frozen.node, *(node for function in frozen.library.function for node in function.node_def)]
    tables = [node for node in frozen.node if node.op in ("HashTableV2", "MutableHashTableV2")]
    if not tables or any(node.op in _WRITERS for node in nodes):
        return {}
    functions = {each.signature.name: each for each in meta.graph_def.library.function}
    main, writers, found = _Body(meta.graph_def.node, functions, {}, 0), defaultdict(list), {}
    for writer, makers in main.writers(set()):
        if len(makers) > 1 and makers[0] is not None:
            writers[_identity(makers[0])].append((writer, makers[1:]))
    assets = _assets(meta, folder, main)
    with session.graph.as_default():
        for table in tables:
            types = [tf.as_dtype(table.attr[key].type) for key in ("key_dtype", "value_dtype")]
            own = writers[_identity(table)]
            if not own or (handle := _handle(table, main, types)) is None:
                continue
            if table.op == "MutableHashTableV2":
                if all(getattr(makers[0], "op", None) == "RestoreV2" for _, makers in own):
                    exported = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=types[0], Tvalues=types[1])
                    found[table.name] = Contents(*map(tf.make_tensor_proto, session.run(exported), types))
                continue
            contents, *others = (_stated(writer, makers, types, assets, folder) for writer, makers in own)
            if contents and all(each == contents for each in others):
                keys, values = map(tf.constant, map(tf.make_ndarray, contents), types)
                _run(session, tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values))
                found[table.name] = contents
    return found


def _run(session: Any, filler: Any) -> None:
    try:
        session.run(filler)
    except tf.errors.OpError as error:
        raise InspectorError("a lookup table in it is damaged, or gives one key two values.") from error


def _identity(table: Any) -> tuple[bytes, str]:
    """Nodes with one shared name are one table."""
    shared = table.attr["shared_name"].s if "shared_name" in table.attr else b""
    return shared, "" if shared else table.name


def _handle(table: Any, main: _Body, types: list[Any]) -> Any:
    shared, name = _identity(table)
    if not shared:
        return v1.get_default_graph().get_tensor_by_name(f"{name}:0") if name in main.nodes else None
    make = tf.raw_ops.HashTableV2 if table.op == "HashTableV2" else tf.raw_ops.MutableHashTableV2
    return make(key_dtype=types[0], value_dtype=types[1], shared_name=shared, container=table.attr["container"].s)


def _assets(meta: Any, folder: Path, main: _Body) -> dict[str, Path]:
    """The model's own files, by the nodes that stand for their paths."""
    listed = loader_impl.get_asset_tensors(str(folder), meta)
    paths = {name.split(":")[0]: Path(os.fsdecode(path)) for name, path in listed.items()}
    for node in main.nodes.values():  # TensorFlow 2 keeps each path in a variable
        if node.op == "AssignVariableOp" and len(node.input) > 1:
            variable, value = map(main.maker, node.input[:2])
            if variable is not None and value is not None and value.name in paths:
                paths[variable.name] = paths[value.name]
    return paths


def _stated(writer: Any, makers: list[Any], types: list[Any], assets: dict[str, Path], folder: Path) -> Contents | None:
    if writer.op in FILLERS and [getattr(each, "op", None) for each in makers] == ["Const", "Const"]:
        return Contents(*(each.attr["value"].tensor for each in makers))
    path = assets.get(getattr(makers[0], "name", "")) if writer.op == _FROM_TEXT else None
    if path is None or not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
        return None
    try:
        return _from_text(path.read_bytes(), writer.attr, types)
    except (OSError, ValueError, IndexError, OverflowError) as error:
        raise InspectorError(f"its vocabulary {path.name} does not have the form that its table expects.") from error


def _from_text(text: bytes, settings: Any, types: list[Any]) -> Contents:
    size = settings["vocab_size"].i if "vocab_size" in settings else -1
    lines = text.replace(b"\r", b"").removesuffix(b"\n").split(b"\n")[: None if size == -1 else size]
    if not all(lines) or len(lines) < size:
        raise ValueError("an empty line, or too few")

    def column(index: int, dtype: Any) -> Any:
        if index == _LINE_NUMBER:
            return tf.make_tensor_proto(np.arange(len(lines)) + settings["offset"].i, dtype)
        delimiter = settings["delimiter"].s or b"\t"
        cells = lines if index == _WHOLE_LINE else [line.split(delimiter)[index] for line in lines]
        parse = bytes if dtype == tf.string else int if dtype.is_integer else float
        return tf.make_tensor_proto(np.array(list(map(parse, cells)), dtype.as_numpy_dtype), dtype)

    return Contents(*map(column, (settings["key_index"].i, settings["value_index"].i), types))
