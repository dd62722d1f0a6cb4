"""Runs ONNX files with ONNX Runtime's optimisations off. Imported in a worker process only."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

from inspector.backends.onnx.protos import tensors_in
from inspector.errors import first_line
from inspector.workers.bisection import CannotRun, collect
from inspector.workers.memory import remembered
from inspector.workers.results import Arrays, Results, captures
from inspector.workers.walks import downstream, needed

_LACKS_THE_OP = re.compile(r"NOT_IMPLEMENTED|not a registered|No Op registered|No opset import|under development")
_OUT_OF_MEMORY = re.compile(r"bad.alloc|Failed to allocate memory")

Shape = Sequence[int | None] | None


@captures
def capture(
    model: Path,
    feeds: Arrays,
    fetch: list[str],
    results: Results,
    data_files: dict[str, str] | None = None,
) -> str:
    loaded = _load(model, *(data_files or {}).items())
    if results.as_written:
        has_cuts = not loaded.producers.keys().isdisjoint(feeds)
        try:
            # With inner tensors fed, the whole file's numbers are of no use, but it must still run.
            for name, tensor in loaded.whole(feeds, [] if has_cuts else fetch).items():
                results.add(name, tensor)
            fetch = fetch if has_cuts else []
        except CannotRun as error:
            results.whole_run_error = str(error)
    collect(results, fetch, partial(loaded.part, feeds), partial(downstream, loaded.steps, feeds))
    results.outputs = [output.name for output in loaded.model.graph.output]
    return f"ONNX Runtime {onnxruntime.__version__}"


def _explain(error: Exception) -> str:
    text = " ".join(str(error).split())
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(cc|h):\d+ .*?\)( const)?( \[with .*?\])? ", "", text)
    return f"ONNX Runtime says: {first_line(RuntimeError(text))}"


def _reads(node: onnx.NodeProto) -> list[str]:
    graphs = [graph for attribute in node.attribute for graph in (attribute.g, *attribute.graphs)]
    return [*node.input, *(name for graph in graphs for inner in graph.node for name in _reads(inner))]


def _rounding(model: onnx.ModelProto, halves: set[str]) -> onnx.ModelProto:
    """A copy in which these float16 tensors really are float16.

    On a CPU, ONNX Runtime passes float32 from layer to layer and rounds only what it hands out. The next layer would
    then not have started from the tensor that we captured. It drops one Identity along with its casts, but not two.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.node[:]
    for node in model.graph.node:
        copy.graph.node.append(node)
        copy.graph.node[-1].output[:] = [f"{name} (unrounded)" if name in halves else name for name in node.output]
        for name in halves.intersection(node.output):
            copy.graph.node.add(op_type="Identity", input=[f"{name} (unrounded)"], output=[f"{name} (rounded)"])
            copy.graph.node.add(op_type="Identity", input=[f"{name} (rounded)"], output=[name])
    return copy


def _point_at(model: onnx.ModelProto, files: dict[str, str]) -> Path:
    """Name the files that the reader found, in the place of links to them. Returns the folder that holds them all."""
    folder = Path(os.path.commonpath([Path(file).parent for file in files.values()]))
    for entry in (entry for tensor in tensors_in(model) for entry in tensor.external_data):
        if entry.key == "location" and entry.value in files:
            entry.value = os.path.relpath(files[entry.value], folder)
    return folder


class _Loaded:
    """A file, and its last session, which the next sample can use again."""

    def __init__(self, path: Path, *data_files: tuple[str, str]) -> None:
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        self._folder = _point_at(self.model, dict(data_files)) if data_files else path.parent
        self._nodes = list(self.model.graph.node)
        self.steps = [(_reads(node), list(node.output)) for node in self._nodes]
        self._weights = {each.name: each for each in self.model.graph.initializer}
        self._stored = {*self._weights, *(each.values.name for each in self.model.graph.sparse_initializer)}
        self.producers = {name: index for index, node in enumerate(self._nodes) for name in node.output if name}
        self._session: tuple[object, Any] = (None, None)

    def whole(self, feeds: Arrays, fetch: list[str]) -> dict[str, Any]:
        graph = self.model.graph
        declared = {output.name for output in graph.output}
        count, unfed = (
            len(graph.output),
            (each for each in graph.input if each.name not in feeds and each.name not in self._stored),
        )
        feeds = feeds | {each.name: _anything_for(each) for each in unfed if each.type.tensor_type.elem_type}
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in fetch if name not in declared)
        try:
            return dict(zip(fetch, self._execute(fetch, lambda: self.model, feeds, fetch), strict=False))
        finally:
            del graph.output[count:]

    def part(self, feeds: Arrays, fetch: list[str]) -> dict[str, Any]:
        """A fed tensor's producer writes to another name, which cuts its readers off from it."""
        names = {name: f"{name} (computed)" for name in feeds if name in self.producers}
        wanted = [names.get(name, name) for name in fetch]

        def execute(shape_of: Callable[[np.ndarray], Shape]) -> dict[str, Any]:
            types = {name: (array.dtype, shape_of(array)) for name, array in feeds.items()}
            build = partial(self._excerpt, types, fetch, names)
            return dict(zip(fetch, self._execute((fetch, types), build, feeds, wanted), strict=True))

        try:
            return execute(lambda array: [None] * array.ndim)  # so that the next sample can use the session
        except CannotRun:
            # A branch that is not taken can be invalid at these ranks, and an op that is a function may need sizes.
            has_bodies = any(self._nodes[index].op_type in ("If", "Loop") for index in needed(self.steps, fetch, feeds))
            return execute(lambda array: None if has_bodies else array.shape)

    def _excerpt(
        self, feeds: dict[str, tuple[np.dtype, Shape]], fetch: list[str], names: dict[str, str]
    ) -> onnx.ModelProto:
        """Only the nodes that `fetch` needs."""
        source, wanted = self.model, [names.get(name, name) for name in fetch]
        model = onnx.ModelProto(ir_version=max(source.ir_version, 4), opset_import=source.opset_import)
        graph, indices = model.graph, needed(self.steps, fetch, feeds)
        for index in indices:
            graph.node.append(self._nodes[index])
            graph.node[-1].output[:] = [names.get(name, name) for name in self._nodes[index].output]
        model.functions.extend(source.functions)
        graph.sparse_initializer.extend(source.graph.sparse_initializer)
        for name in dict.fromkeys([*(name for index in indices for name in self.steps[index][0]), *wanted]):
            if name in feeds:
                element_type = onnx.helper.np_dtype_to_tensor_dtype(feeds[name][0])
                graph.input.append(onnx.helper.make_tensor_value_info(name, element_type, feeds[name][1]))
            elif name in self._weights:
                graph.initializer.append(self._weights[name])
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
        return model

    def _execute(self, key: object, build: Callable[[], onnx.ModelProto], feeds: Arrays, fetch: list[str]) -> list[Any]:
        results = self._run_session(key, build, feeds, fetch)
        typed = zip(fetch, results, strict=False)
        if halves := {name for name, each in typed if getattr(each, "dtype", None) == np.float16}:
            model = build()
            if halves := halves & {name for node in model.graph.node for name in _reads(node)} & self.producers.keys():
                return self._run_session((key, halves), partial(_rounding, model, halves), feeds, fetch)
        return results

    def _run_session(
        self, key: object, build: Callable[[], onnx.ModelProto], feeds: Arrays, fetch: list[str]
    ) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other workers need the cores
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._folder))
        try:
            if self._session[0] != key:
                self._session = (None, None)
                data = build().SerializeToString()
                self._session = key, onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
            session = self._session[1]
            names = [each.name for each in (*session.get_inputs(), *session.get_overridable_initializers())]
            return session.run(fetch, {name: feeds[name] for name in names if name in feeds})
        except (MemoryError, OSError):
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise (
                MemoryError()
                if _OUT_OF_MEMORY.search(str(error))
                else CannotRun(_explain(error), not _LACKS_THE_OP.search(str(error)))
            ) from error


def _anything_for(unused: onnx.ValueInfoProto) -> np.ndarray:
    """ONNX Runtime wants a value even for an input that no output depends on."""
    kind = unused.type.tensor_type
    shape = [max(dim.dim_value, 1) for dim in kind.shape.dim]
    return np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))


_load = remembered(_Loaded)
