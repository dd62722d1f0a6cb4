"""Seeded mutation of our own generated models. Each must convert, or be refused with an `InspectorError`.

`scripts/fuzz COUNT` is the long run; test_bad_input.py makes a short one.
"""

import collections
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path

import caffe_models
import ncnn_models
import numpy as np
import paddle_models
import tflite_models
import torch_models
from caffe_models import layer
from google.protobuf import text_format
from onnx import helper
from onnx_models import Net
from openvino_models import to_openvino

from inspector import Conversion, InspectorError, open_project, save_project
from inspector.backends.tensorflow.reader.schema import GraphDef
from inspector.conversion.exports import foreseen_problems
from inspector.progress import Progress
from ui.state.places import sample_path

SECONDS_EACH = 30
_WORDS = [
    b"0",
    b"-1",
    b"1",
    b"7",
    b"1e39",
    b"2147483647",
    b"99999999999999999999",
    b"nan",
    b'""',
    b"[]",
    b"{}",
    b"null",
]
_WORDS += [b"true", b"0.5", b"../x", b"\xff", b"\0"]


def _onnx(folder):
    net = Net(folder)
    y = net.op("Clip", net.batch_norm(net.conv(net.input(1, 3, 6, 8), pads=[1, 0, 1, 0])))
    y = net.op("MaxPool", net.op("Pad", y, net.weight(np.array([0, 0, 1, 1] * 2))), kernel_shape=[2, 2])
    y = net.op("Transpose", net.op("Add", y, net.op("Constant", value_float=0.5)), perm=[0, 2, 3, 1])
    y = net.op("Reshape", y, net.op("Constant", value=helper.make_tensor("shape", 7, [2], [-1, 4])))
    branches = {
        name: net.subgraph(lambda op=op: [net.op(op, y)])
        for name, op in (("then_branch", "Relu"), ("else_branch", "Neg"))
    }
    return net.save(net.op("If", net.weight(np.array(True)), **branches), run=False)


def _graph_def(folder):
    """The sample's first block."""
    graph = GraphDef.FromString(sample_path("mobile_net.pb").read_bytes())
    del graph.node[next(index for index, node in enumerate(graph.node) if node.op == "Relu6") + 1 :]
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    (folder / "model.pbtxt").write_text(text_format.MessageToString(graph))
    return folder / "model.pb", folder / "model.pbtxt"


def _caffe(folder):
    path = caffe_models.write_block(folder)
    more = (
        layer("Pooling", "y", None, "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }")
        + layer("Interp", "pooling", None, "interp_param { zoom_factor: 2 }")
        + layer("Slice", "interp", "a b", "slice_param { slice_point: 1 }")
        + layer("Reshape", "a", None, "reshape_param { shape { dim: 0 dim: -1 } }")
        + layer("PriorBox", "b x", None, "prior_box_param { min_size: 3 aspect_ratio: 2 step: 2 }")
    )
    path.write_text(path.read_text() + more)
    alone = caffe_models.caffemodel({"prelu": [(3,)]})
    alone.MergeFrom(type(alone)(input=["x"], input_dim=[1, 3, 4, 5]))
    alone.layer[0].MergeFrom(type(alone.layer[0])(type="PReLU", bottom=["x"], top=["y"]))
    alone.layer[0].MergeFromString(b"\x9a\x08\x02\x10\x00")  # prelu_param
    (folder / "alone.caffemodel").write_bytes(alone.SerializeToString())
    return path


def seeds(folder):
    """For each parser: the file to mutate, and the path to open."""
    for name in ("onnx", "tensorflow", "caffe", "paddle"):
        (folder / name).mkdir()
    model, (binary, text), net = _onnx(folder / "onnx"), _graph_def(folder / "tensorflow"), _caffe(folder / "caffe")
    paddle_models.build_all(folder / "paddle", ["channels_last"])
    desc, pir = (folder / "paddle" / encoding / "channels_last" for encoding in ("desc", "pir"))
    for target in ("mace-cpu", "nnir"):
        conversion = Conversion(binary, target=target)
        conversion.run_all()
        conversion.export(folder / target, verify=False)
    conversion = Conversion(model, fp16=True)
    conversion.edit("switch-layout", {"tensors": ["x"], "to": "NHWC"})
    conversion.run_all(until="fuse-bias")
    save_project(conversion, folder / "work.giproj")
    alone = [model, binary, text, net, net.with_name("alone.caffemodel"), folder / "work.giproj"]
    alone += [
        tflite_models.converted(tflite_models.small_net(), (1, 12, 10, 3), folder / "model.tflite", "int8"),
        torch_models.small_net(folder / "model.pt2"),
        desc / "model.pdmodel",
        pir / "model.json",
        folder / "mace-cpu" / "model.pb",
        folder / "nnir" / "graph.nnir",
    ]
    runtimes = folder / "runtimes"
    runtimes.mkdir()
    source, param = ncnn_models.block(runtimes, input_range=3)
    conversion = Conversion(source, target="mnn")
    conversion.run_all()
    conversion.export(runtimes / "model.mnn", verify=False)
    alone += [
        param,
        runtimes / "model.mnn",
        to_openvino(shutil.copy(source, folder / "onnx" / "other.onnx"), half=True),
    ]
    return [(each, each) for each in alone] + [(net.with_suffix(".caffemodel"), net), (pir / "model.pdiparams", pir)]


def mutated(data, rng, is_text):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        kind, start = rng.random(), rng.randrange(len(data) or 1)
        words = list(re.finditer(rb'"[^"\n]{0,40}"|[\w.-]+', data)) if is_text and kind < 0.8 else []
        if words:  # a valid word in a wrong place gets past the syntax
            first, last = rng.choice(words).span()
            data[first:last] = rng.choice(_WORDS) if rng.random() < 0.6 else rng.choice(words)[0]
        elif kind < 0.85 and data:  # so does one byte, in protobuf
            data[start] = rng.choice((0, 1, 2, 127, 255, data[start] ^ 1 << rng.randrange(8), rng.randrange(256)))
        elif kind < 0.9:
            del data[start:]
        elif kind < 0.95:
            del data[start : start + rng.randrange(1, 30)]
        else:
            data[start:start] = data[start : start + rng.randrange(1, 60)]
    return bytes(data)


def _write_mutated(file, rng):
    """A zip's checksums would catch any change of its bytes, so mostly its JSON is changed."""
    if file.suffix != ".pt2" or rng.random() < 0.2:
        is_text = file.suffix in (".pbtxt", ".prototxt", ".json", ".nnir", ".giproj", ".param", ".xml")
        file.write_bytes(mutated(file.read_bytes(), rng, is_text))
        return
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    chosen = rng.choice(("model.json", "model.json", "weights_config.json"))
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, mutated(data, rng, True) if name.endswith(chosen) else data)


def attempt(path, out):
    """Returns how far it got."""
    try:
        conversion = open_project(path) if path.suffix == ".giproj" else Conversion(path)
    except InspectorError:
        return "refused"
    try:
        foreseen_problems(conversion.work, Progress())
        conversion.run_all()
        conversion.export(out, verify=False, keep_unsupported=conversion.work.target.name == "onnx")
    except InspectorError:
        return "opened"
    return "a pass failed" if any(step.failure for step in conversion.steps) else "converted"


def fuzz(folder, pairs, count, seed=0, attempt=attempt):
    """The outcomes, and for each kind of crash one file that shows it."""
    outcomes, crashes = collections.Counter(), {}
    for index in range(count):
        file, path = pairs[index % len(pairs)]
        original = file.read_bytes()
        _write_mutated(file, random.Random(f"{seed} {index}"))
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes[attempt(path, folder / "out.onnx")] += 1
        except Exception as error:
            outcomes["crashed"] += 1
            frame = [
                each for each in traceback.extract_tb(error.__traceback__) if "inspector" in Path(each.filename).parts
            ][-1]
            kind = f"{file.suffix} {Path(frame.filename).name}:{frame.lineno} {type(error).__name__}"
            if kind not in crashes:
                crashes[kind] = shutil.copy(file, folder / f"crash{index}{file.suffix}")
                print(f"{kind}: {error!r:.200}\n    {crashes[kind]}", flush=True)
        file.write_bytes(original)
    return outcomes, crashes


def _main(count, seed="0"):
    def too_slow(*_):
        raise RuntimeError("too slow")

    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))

    def capped(path, out):
        resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, resource.RLIM_INFINITY))
        signal.alarm(SECONDS_EACH)
        return attempt(path, out)

    signal.signal(signal.SIGALRM, too_slow)
    outcomes, crashes = fuzz(folder, seeds(folder), int(count), seed, capped)
    signal.alarm(0)
    print(f"{count} inputs: {dict(outcomes)}; {len(crashes)} kinds of crash")
    if not crashes:
        shutil.rmtree(folder)
    return int(bool(crashes))


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
