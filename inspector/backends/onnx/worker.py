"""Runs ONNX files with ONNX Runtime's optimisations off. Imported in a worker process only."""

import os
import re
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

from inspector.errors import first_line
from inspector.workers.tensor_files import Results, load_tensor

_LACKS_THE_OP = re.compile(r"NOT_IMPLEMENTED|not a registered|No Op registered|No opset import|under development")


def capture(
    model: str, feeds: dict[str, Any], fetch: list[str], folder: str, as_written: bool = False
) -> dict[str, Any]:
    """With `as_written`, the file must also run whole, with the types and shapes that it declares."""
    run = _Run(Path(model), {name: np.array(load_tensor(*stored), order="C") for name, stored in feeds.items()})
    results, whole_run_error = Results(folder), None
    if as_written:
        try:
            # With inner tensors fed, the whole file's numbers are of no use, but it must still run.
            _collect(results, run.whole([] if run.has_cuts else fetch))
            fetch = fetch if run.has_cuts else []
        except Exception as error:  # ONNX Runtime's errors share no base class
            whole_run_error = _explain(error)
    _bisect(run, fetch, results)
    outputs = [output.name for output in run.model.graph.output]
    return results.reply(f"ONNX Runtime {onnxruntime.__version__}", outputs=outputs, whole_run_error=whole_run_error)


def _collect(results: Results, tensors: dict[str, Any]) -> None:
    for name, tensor in tensors.items():
        results.add(name, tensor)


def _bisect(run: "_Run", fetch: list[str], results: Results) -> None:
    """One broken layer fails the whole session, so halve the list until it stands alone."""
    fetch = [name for name in fetch if name not in results.failures]
    if not fetch:
        return
    try:
        _collect(results, run.part(fetch))
    except Exception as error:
        if len(fetch) > 1:
            _bisect(run, fetch[: len(fetch) // 2], results)
            _bisect(run, fetch[len(fetch) // 2 :], results)
            return
        results.failures[fetch[0]] = (_explain(error), not _LACKS_THE_OP.search(str(error)))
        for name in run.downstream(fetch[0]):
            results.failures.setdefault(name, (f"it needs {fetch[0]}, which ONNX Runtime cannot compute", False))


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


class _Run:
    def __init__(self, path: Path, feeds: dict[str, np.ndarray]) -> None:
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        self._folder, self._feeds = path.parent, feeds
        self._nodes = list(self.model.graph.node)
        self._reads = [_reads(node) for node in self._nodes]
        self._producers = {name: index for index, node in enumerate(self._nodes) for name in node.output if name}

    @property
    def has_cuts(self) -> bool:
        return not self._producers.keys().isdisjoint(self._feeds)

    def whole(self, fetch: list[str]) -> dict[str, Any]:
        graph = self.model.graph
        declared = [output.name for output in graph.output]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in fetch if name not in declared)
        try:
            return dict(zip(fetch, self._execute(self.model, fetch), strict=False))
        finally:
            del graph.output[len(declared) :]

    def part(self, fetch: list[str]) -> dict[str, Any]:
        """Only the nodes that `fetch` needs. A fed tensor's producer writes to another name, which cuts its readers."""

        def computed(name: str) -> str:
            return f"{name} (computed)" if name in self._feeds and name in self._producers else name

        source = self.model
        model = onnx.ModelProto(ir_version=max(source.ir_version, 4), opset_import=source.opset_import)
        graph, indices = model.graph, self._needed(fetch)
        read = {name for index in indices for name in self._reads[index]} | {computed(name) for name in fetch}
        for index in indices:
            graph.node.append(self._nodes[index])
            graph.node[-1].output[:] = map(computed, self._nodes[index].output)
        model.functions.extend(source.functions)
        unfed = read - self._feeds.keys()
        graph.initializer.extend(each for each in source.graph.initializer if each.name in unfed)
        graph.sparse_initializer.extend(source.graph.sparse_initializer)
        for name in read & self._feeds.keys():
            element_type = onnx.helper.np_dtype_to_tensor_dtype(self._feeds[name].dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, element_type, None))
        graph.output.extend(onnx.ValueInfoProto(name=computed(name)) for name in fetch)
        return dict(zip(fetch, self._execute(model, [computed(name) for name in fetch]), strict=True))

    def downstream(self, name: str) -> set[str]:
        found = {name}
        for node, reads in zip(self._nodes, self._reads, strict=True):
            if any(each in found and each not in self._feeds for each in reads):
                found.update(node.output)
        return found

    def _needed(self, fetch: list[str]) -> list[int]:
        needed: set[int] = set()
        pending = list(fetch)
        while pending:
            index = self._producers.get(pending.pop())
            if index is not None and index not in needed:
                needed.add(index)
                pending += [name for name in self._reads[index] if name not in self._feeds]
        return sorted(needed)

    def _execute(self, model: onnx.ModelProto, fetch: list[str]) -> list[Any]:
        results = self._run_session(model, fetch)
        halves = {
            name for name, each in zip(fetch, results, strict=False) if getattr(each, "dtype", None) == np.float16
        }
        halves &= {name for node in model.graph.node for name in _reads(node)} & self._producers.keys()
        return self._run_session(_rounding(model, halves), fetch) if halves else results

    def _run_session(self, model: onnx.ModelProto, fetch: list[str]) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False  # a warm worker should not sit on the last model's memory
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._folder))
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        names = [each.name for each in model.graph.input]
        return session.run(fetch, {name: self._feeds[name] for name in names if name in self._feeds})
