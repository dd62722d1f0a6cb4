"""Large models: what is read, what is held, and how work is stopped."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnx_ir as ir
import pytest
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from window_user import user_fixture  # noqa: F401

from inspector import Conversion, InspectorError, Pass
from inspector.backends.onnx import saving
from inspector.backends.protobuf import wire
from inspector.errors import Cancelled
from inspector.graph.cloning import clone_model
from inspector.graph.nodes import all_nodes
from inspector.graph.origins import mark_as_source, origin_of, sources_of
from inspector.passes.base import run_pass
from inspector.progress import Progress


def scaled_layers(count=3, width=24):
    """Each Mul folds into the MatMul before it, for which a pass must read the weights."""
    random, nodes, weights, x = np.random.default_rng(0), [], [], "x"
    for index in range(count):
        for op, shape in (("MatMul", (width + index, width + index + 1)), ("Mul", (width + index + 1,))):
            name = f"{op}{index}"
            weights.append(numpy_helper.from_array(random.standard_normal(shape).astype("f"), f"{name}/w"))
            nodes.append(helper.make_node(op, [x, f"{name}/w"], [f"{name}/y"], name))
            x = f"{name}/y"
        nodes.append(helper.make_node("Tanh", [x], [x := f"tanh{index}"]))
    ends = [[helper.make_tensor_value_info(n, 1, [2, size])] for n, size in (("x", width), (x, width + count))]
    graph = helper.make_graph(nodes, "layers", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


@pytest.fixture
def external(tmp_path):
    onnx.save(scaled_layers(), tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return tmp_path / "m.onnx"


@pytest.fixture
def reads(monkeypatch):
    """The names of the external tensors whose bytes were asked for."""
    names = []

    def watch(method):
        original = getattr(ir.ExternalTensor, method)
        monkeypatch.setattr(ir.ExternalTensor, method, lambda t, *a: (names.append(t.name), original(t, *a))[1])

    for method in ("numpy", "tobytes", "tofile", "__array__"):
        watch(method)
    return names


def test_info_reads_no_external_weights(cli, external, reads):
    assert "No problems" in cli("info", external)[1]
    assert reads == []
    assert cli("convert", external, external.with_name("out.onnx"))[0] == 0
    assert "MatMul0/w" in reads


def test_the_window_reads_no_external_weights_until_a_pass_needs_them(user, external, reads):
    user.do("open", external)
    user.window.workspace.select("MatMul0")
    user.wait()
    assert reads == []
    user.do("run_all")
    assert "MatMul0/w" in reads


def test_small_external_weights_keep_no_file_open(external):
    conversion = Conversion(external)
    conversion.run_all()
    conversion.export(external.with_name("out.onnx"), verify=False)
    assert [tensor.raw for tensor in conversion.work.file.model.graph.initializers.tensors()] == [None] * 6


@pytest.mark.parametrize("passes_run", [False, True])
def test_weights_too_large_for_one_file_go_beside_it(external, monkeypatch, passes_run):
    monkeypatch.setattr(saving, "LARGEST_SINGLE_FILE", 2000)
    monkeypatch.setattr(saving, "_ALIGNMENT", 64)
    conversion = Conversion(external)
    if passes_run:
        conversion.run_all()
    for name in ("first.onnx", "second.onnx"):
        assert conversion.export(external.with_name(name)).verdict == "match"
    external.with_name("m.data").unlink()
    onnx.checker.check_model(external.with_name("second.onnx"), full_check=True)
    assert (
        external.with_name("second.onnx").stat().st_size < 2000 < external.with_name("second.onnx.data").stat().st_size
    )


@pytest.mark.parametrize("dtype", ["FLOAT", "FLOAT16", "BFLOAT16", "INT64", "BOOL", "INT4", "STRING"])
def test_a_streamed_file_holds_what_the_library_would_write(tmp_path, dtype):
    dtype, numbers = ir.DataType[dtype], np.random.default_rng(0).integers(0, 7, (45, 67))
    array = numbers.astype("S" if dtype == ir.DataType.STRING else dtype.numpy())
    make = ir.StringTensor if dtype == ir.DataType.STRING else ir.Tensor
    tensors = [make(array.T, doc_string="turned"), make(array[:2, :3]), ir.from_proto(ir.to_proto(make(array)))]
    values = [ir.Value(name=f"w{index}", const_value=tensor) for index, tensor in enumerate(tensors)]
    model = ir.Model(ir.Graph([], values, nodes=[], initializers=values, opset_imports={"": 21}), ir_version=10)
    saving.save(model.clone(), tmp_path / "m.onnx", Progress())
    assert onnx.load(tmp_path / "m.onnx") == ir.to_proto(model)


def test_a_weight_that_is_cut_short_fails_the_write(tmp_path):
    model = scaled_layers()
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[:-4]
    with pytest.raises(InspectorError, match="MatMul0/w holds 2,396 bytes"):
        saving.save(ir.from_proto(model), tmp_path / "out.onnx", Progress())


@pytest.mark.parametrize("piece", [1, 50, 3000, 10**6])
def test_parsing_in_pieces_gives_the_same_message(monkeypatch, piece):
    monkeypatch.setattr(wire, "PIECE_BYTES", piece)
    model, parsed = scaled_layers(), onnx.ModelProto()
    data = model.SerializeToString()
    wire.parse_into(parsed, data, Progress())
    assert parsed == model
    for broken in (data[:-1], data[:3], data[: len(data) // 2], b"\xff" * 30):
        with pytest.raises(DecodeError):
            wire.parse_into(onnx.ModelProto(), broken, Progress())


def test_cancel_ends_a_pass_that_never_checks():
    started, released, progress = threading.Event(), threading.Event(), Progress()

    def find(scope):
        started.set()
        released.wait()
        return []

    with ThreadPoolExecutor() as jobs:
        job = jobs.submit(run_pass, Pass("stuck", "Stuck", "", find), ir.from_proto(scaled_layers()), (), progress)
        started.wait()
        progress.cancel()
        try:
            assert isinstance(job.exception(timeout=60), Cancelled)
        finally:
            released.set()


def test_steps_share_the_weights_that_they_do_not_change(tmp_path):
    onnx.save(scaled_layers(), tmp_path / "m.onnx")
    conversion = Conversion(tmp_path / "m.onnx")
    conversion.work.passes.plan(conversion.work.passes.planned * 2, ())
    conversion.run_all()
    held = {id(t): t.nbytes for step in conversion.steps for t in step.model.graph.initializers.tensors()}
    weights = sum(tensor.nbytes for tensor in conversion.work.file.model.graph.initializers.tensors())
    assert weights < sum(held.values()) <= 2 * weights


def test_a_clone_is_the_same_model_and_shares_no_node():
    text = """<ir_version: 10, opset_import: ["": 18, "own": 1], producer_name: "p", metadata_props: ["a": "b"]>
    main (float[n, 3] x, bool c) => (float[n, 3] y) <float[3] w = {1, 2, 3}> {
        t = own.Twice(x)
        y = If(c) <then_branch = a () => (float[n, 3] u) { u = Add(t, w) },
                   else_branch = b () => (float[n, 3] v) { v = Clip(t, "", "") }>
    }
    <domain: "own", opset_import: ["": 18]> Twice (p) => (q) { q = Add(p, p) }"""
    model = ir.from_proto(onnx.parser.parse_model(text))
    mark_as_source(model.graph)
    model.graph[0].metadata_props["scope"] = model.graph[0].outputs[0].metadata_props["unit"] = "kept"
    clone = clone_model(model, Progress())
    assert ir.to_proto(clone) == ir.to_proto(model)
    for old, new in zip(all_nodes(model.graph), all_nodes(clone.graph), strict=True):
        assert {old, *old.inputs, *old.outputs}.isdisjoint({new, *new.inputs, *new.outputs} - {None})
        assert (sources_of(old), origin_of(old.outputs[0])) == (sources_of(new), origin_of(new.outputs[0]))
    with pytest.raises(TypeError):
        clone.graph.inputs[0].shape[1] = 4


def test_a_start_leaves_sympy_out_and_usable():
    code = """
import sys
from inspector.cli import main
assert main(["info", "missing.onnx"]) == 2 and "sympy" not in sys.modules
import onnx_ir, sympy
print((onnx_ir.SymbolicDim("n") * 2 + 1).evaluate({"n": 3}), sympy.sqrt(16))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "7 4\n"
