"""Broken files, and files from strangers: one message that names the file and the cause, and nothing lost."""

import gzip
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import caffe_models
import fuzzing
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import float_tensor
from window_user import user_fixture  # noqa: F401

from inspector import Conversion, limits
from ui.state.places import sample_path

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
PAGE = b"\n<!DOCTYPE html><html><body>Sign in</body></html>"
FILES = ["model.onnx", "model.pb", "model.pbtxt", "net.prototxt", "alone.caffemodel", "model.pdmodel", "model.json"]
FILES += [
    "graph.nnir",
    "net.caffemodel",
    "model.pdiparams",
    "mace-cpu/model.pb",
    "work.giproj",
    "model.tflite",
    "model.pt2",
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return folder, fuzzing.seeds(folder)


@pytest.fixture
def copy_of(models, tmp_path):
    """The file to damage and the path to open, in a copy of all the models."""

    def find(name):
        folder = shutil.copytree(models[0], tmp_path / "мои models")
        pair = next(pair for pair in models[1] if pair[0].as_posix().endswith(f"/{name}"))
        return [folder / each.relative_to(models[0]) for each in pair]

    return find


@pytest.fixture
def refusal(cli, tmp_path):
    def run(path, *options):
        (tmp_path / "earlier.onnx").write_text("earlier")
        code, said = cli("convert", path, tmp_path / "earlier.onnx", *options)
        assert (code, len(said.splitlines()), (tmp_path / "earlier.onnx").read_text()) == (2, 1, "earlier"), said
        assert path.name in said and "went wrong inside" not in said
        return said

    return run


@pytest.mark.parametrize("name", FILES)
def test_placeholders_and_truncated_files_in_every_format(copy_of, refusal, name):
    file, path = copy_of(name)
    whole = file.read_bytes()
    for content, cause in (
        (b"", "empty"),
        (LFS, "Git LFS"),
        (PAGE, "web page"),
        (whole[: len(whole) * 2 // 3 + 1], ""),
    ):
        file.write_bytes(content)
        said = refusal(path)
        assert cause in said and file.name in said


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("model.onnx", ".pb"), ("model.pb", ".onnx"), ("model.pbtxt", ".prototxt"), ("net.prototxt", ".pbtxt")]
    + [(name, ".bin") for name in ("alone.caffemodel", "model.pdmodel", "model.json", "model.tflite", "model.pt2")],
)
def test_the_wrong_suffix_is_told_the_right_one(copy_of, refusal, name, suffix):
    file, _ = copy_of(name)
    assert f"should end in {file.suffix}" in refusal(file.rename(file.with_name(f"other{suffix}")))


def test_formats_that_we_do_not_read_are_named_with_what_to_do(refusal, tmp_path):
    class Alarm:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "torch.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Alarm()))
    assert "torch.export.save" in refusal(tmp_path / "torch.onnx")
    for name, content, advice in (
        ("a.pb", b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite model, so its name should end in .tflite"),
        ("a.onnx", pickle.dumps(Alarm()), "pickle, which is never loaded"),
        ("a.safetensors", b'\x10\0\0\0\0\0\0\0{"w":{}}', "weights but no graph"),
        ("a.tgz", gzip.compress(b"model"), "Unpack it"),
        ("a.mlmodel", b"\x08\x04", "Core ML"),
    ):
        (tmp_path / name).write_bytes(content)
        assert advice in refusal(tmp_path / name)
    np.savez(tmp_path / "feed.npz", image=np.array([Alarm()]))
    with pytest.raises(Exception, match="plain arrays"):
        Conversion(sample_path("residual_net.onnx"), feed=tmp_path / "feed.npz")
    assert not (tmp_path / "ran").exists()


def save(folder, nodes, weights=(), functions=(), shape=(2,)):
    graph = helper.make_graph(nodes, "g", [float_tensor("x", shape)], [float_tensor("y")], weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    (folder / "m.onnx").write_bytes(
        helper.make_model(graph, opset_imports=opsets, functions=functions).SerializeToString()
    )
    return folder / "m.onnx"


def relu(*ends):
    return helper.make_node("Relu", ends[:1], ends[1:])


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([relu("y", "a"), relu("a", "y")], "cycle"),
        ([relu("nothing", "y")], "reads nothing, which nothing produces"),
        ([relu("x", "y"), relu("x", "y")], "'y'"),
    ],
)
def test_graphs_that_do_not_connect(refusal, tmp_path, nodes, cause):
    assert cause in refusal(save(tmp_path, nodes))


def external(location):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def test_weights_may_not_lie_outside_the_folder(refusal, tmp_path, copy_of):
    (tmp_path / "secret").write_bytes(bytes(8))
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "secret")
    add = helper.make_node("Add", ["x", "w"], ["y"])
    for location in ("../secret", str(tmp_path / "secret"), "link"):
        assert "outside" in refusal(save(folder, [add], [external(location)]))
        constant = helper.make_node("Constant", [], ["w"], value=external(location))
        assert "outside" in refusal(save(folder, [constant, add]))
    assert "gone is missing" in refusal(save(folder, [add], [external("gone")]))
    graph, _ = copy_of("graph.nnir")
    raw = next((graph.parent / "binary").iterdir())
    raw.symlink_to(raw.rename(tmp_path / "elsewhere.raw"))
    assert "outside" in refusal(graph)


def nested(depth):
    nodes = [relu("x", "y0")]
    for level in range(depth):
        body = helper.make_graph(nodes, "body", [], [float_tensor(f"y{level}")])
        other = helper.make_graph([relu("x", f"z{level}")], "other", [], [float_tensor(f"z{level}")])
        nodes = [helper.make_node("If", ["x"], [f"y{level + 1}"], then_branch=body, else_branch=other)]
    return [*nodes, relu(f"y{depth}", "y")]


def doubling(depth, last="Relu"):
    def calls(op):
        return [helper.make_node(op, [a], [b], domain="own" if op[0] == "f" else "") for a, b in ("xt", "ty")]

    names = [*(f"f{level}" for level in range(depth)), last]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    functions = [helper.make_function("own", names[i], ["x"], ["y"], calls(names[i + 1]), opsets) for i in range(depth)]
    return {"nodes": calls("f0"), "functions": functions}


def constant_graph(folder, sizes, count=1):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    value = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ {shape} }} float_val: 1 }} }} }}'
    (folder / "m.pbtxt").write_text("".join(f'node {{ name: "c{i}" op: "Const" {value} }}' for i in range(count)))
    return folder / "m.pbtxt"


def many_nodes(folder):
    (folder / "m.pb").write_bytes(b"\x0a\x06\x0a\x01a\x12\x01A" * (limits.MAX_NODES + 1))
    return folder / "m.pb"


HUGE = helper.make_tensor("size", TensorProto.INT64, [2], [10**6, 10**6])
PAST_A_LIMIT = {
    "one value": (lambda folder: constant_graph(folder, [10**6, 10**6]), "2^32 elements"),
    "many constants": (lambda folder: constant_graph(folder, [2**30], 9), "bytes of weights in"),
    "filled": (lambda folder: save(folder, [helper.make_node("ConstantOfShape", ["size"], ["y"])], [HUGE]), "2^32"),
    "input": (lambda folder: save(folder, [relu("x", "y")], shape=(10**6, 10**6)), "2^32 elements"),
    "blob": (
        lambda folder: caffe_models.write(folder, caffe_models.inputs(x=[10**4] * 3) + caffe_models.layer("ReLU")),
        "2^32",
    ),
    "rank": (lambda folder: save(folder, [relu("x", "y")], shape=[1] * 70), "70 axes"),
    "nodes": (many_nodes, "the limit is 500,000"),
    "nesting": (lambda folder: save(folder, nested(20)), "nest more than 16"),
    "calls": (lambda folder: save(folder, **doubling(40)), "the limit is 500,000"),
    "recursion": (lambda folder: save(folder, **doubling(2, "f0")), "call themselves"),
}
CAPPED = """
import resource, sys
from inspector import cli
from inspector.cli import commands
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
print([cli.main(["convert", path, "out.onnx"]) for path in sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_past_a_limit_the_refusal_comes_under_a_cap_on_memory_and_time(tmp_path):
    paths = [(tmp_path / name).mkdir() or make(tmp_path / name) for name, (make, _) in PAST_A_LIMIT.items()]
    single = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, cwd=tmp_path, env=single
    )
    assert run.stdout.strip() == str([2] * len(paths)), run.stderr
    for line, (_, cause) in zip(run.stderr.splitlines(), PAST_A_LIMIT.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize("name", ["model.onnx", "model.pbtxt", "net.prototxt", "model.json", "graph.nnir"])
def test_ordinary_variation_gives_the_same_export(copy_of, cli, tmp_path, name):
    file, _ = copy_of(name)
    assert cli("convert", file, tmp_path / "clean.onnx", "--no-verify")[0] == 0
    if file.suffix != ".onnx":
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    file = file.rename(file.with_suffix(file.suffix.upper()))
    before = sorted(file.parent.rglob("*"))
    file.parent.chmod(0o555)
    assert cli("convert", file, tmp_path / "ещё one.ONNX", "--no-verify")[0] == 0
    assert sorted(file.parent.rglob("*")) == before  # root may write to a read-only folder
    assert onnx.load(tmp_path / "ещё one.ONNX", "protobuf") == onnx.load(tmp_path / "clean.onnx")


def test_a_report_never_replaces_the_model(copy_of, refusal):
    file, _ = copy_of("model.json")
    assert "overwrite the model" in refusal(file, "--report", file)


def test_the_window_shows_the_message_and_keeps_its_model_and_steps(user, copy_of):
    user.do("open", sample_path("residual_net.onnx"))
    user.do("apply")
    step, (file, path) = user.window.workspace.work.current, copy_of("net.caffemodel")
    file.write_bytes(LFS)
    user.do("open", path)
    assert "net.caffemodel is a Git LFS pointer" in user.message()
    assert user.window.workspace.work.current is step and user.window.commands["apply"].isEnabled()


def test_a_short_run_of_the_fuzzer_finds_no_crash(models, tmp_path):
    outcomes, crashes = fuzzing.fuzz(tmp_path, models[1], 600)
    assert crashes == {} and outcomes["refused"] > 100 and outcomes["converted"] > 100
