"""Comparing with a .mnn file that MNN's converter made from another model than the source."""

import numpy as np
import pytest
from caffe_models import inputs, layer, write
from onnx_models import Net, save_text

from inspector import Comparison, Conversion, InspectorError
from inspector.backends.mnn.runtime import MNN
from inspector.progress import Progress

BLOCKS = 5


def build(folder, faults=(), rename=lambda name: name, head="Softmax", gain=1):
    """`faults` maps a block to what is wrong with it."""
    folder.mkdir(exist_ok=True)
    net, faults = Net(folder), dict(faults)
    x = net.input(2, 4, 9, 7, name=rename("x"))
    for block in range(BLOCKS):
        fault, weights = faults.get(block), net.array(4, 4, 3, 3) / 4
        weights = {"flipped": weights[..., ::-1], "slight": weights * 1.002}.get(fault, weights)
        x = net.op("Conv", x, weights, net.array(4), pads=[1] * 4, name=rename(f"conv{block}"))
        x = x if fault == "no relu" else net.op("Relu", x, name=rename(f"relu{block}"))
    weights = net.array(252, 6) * np.float32(gain * (1.01 if "dense" in faults else 1))
    x = net.op("Gemm", net.op("Flatten", x, name=rename("flat")), weights, name=rename("dense"))
    return net.save(net.op(head, x, axis=1, name=rename("y")))


def scrambled(name):
    return f"t{int.from_bytes(name.encode()) % 9973}"


def misleading(name):
    return name[:-1] + str((int(name[-1]) + 1) % BLOCKS) if name[-1].isdigit() else name


def to_mnn(path, *options):
    MNN.call("convert", Progress(), folder=str(path.parent), source=path.name, result="theirs.mnn", options=options)
    return path.parent / "theirs.mnn"


@pytest.fixture
def source(tmp_path):
    return build(tmp_path)


@pytest.mark.parametrize("rename", [str, scrambled, misleading])
@pytest.mark.parametrize(
    "faults",
    [{}, {0: "flipped", 3: "slight"}, {1: "flipped", 2: "flipped", 3: "slight"}, {2: "no relu"}, {4: "slight"}],
    ids=str,
)
def test_every_planted_fault_is_blamed_and_nothing_else(source, tmp_path, faults, rename):
    report = Comparison(source, to_mnn(build(tmp_path / "theirs", faults, rename))).compare()
    assert report.verdict == ("mismatch" if faults else "match")
    assert [layer.source for layer in report.faults] == [f"relu{block}" for block in faults]
    assert {f"relu{block}" for block in range(BLOCKS)} | {"dense", "y"} <= {layer.source for layer in report.layers}


@pytest.mark.parametrize("head", ["Softmax", "ArgMax"])
def test_an_output_that_hides_a_fault_is_no_match(tmp_path, head):
    source = build(tmp_path, head=head, gain=100)
    for faults, blamed in (({}, []), ({"dense": "scaled"}, ["dense"])):
        report = Comparison(source, to_mnn(build(tmp_path / "theirs", faults, scrambled, head, 100))).compare()
        assert (report.verdict == "match", [layer.source for layer in report.faults]) == (not faults, blamed)


@pytest.mark.parametrize("before", ["Conv", "Add", "Sin"])
def test_another_ceiling_that_the_input_never_reaches_is_no_match(tmp_path, before):
    def save(name, ceiling):
        net = Net(tmp_path)
        x = net.op("Tanh", net.input(1, 3, 5, 7))
        x = net.op(before, x, *{"Conv": [net.array(4, 3, 1, 1) / 4], "Add": [net.op("Cos", x)], "Sin": []}[before])
        if ceiling == "6, in two ops":
            x = net.op("Min", net.op("Relu", x), np.float32(6))
        else:
            x = net.op("Clip", x, np.float32(0), np.float32(ceiling)) if ceiling else net.op("Relu", x)
        return net.save(net.op("Exp", x), name=name)

    for right in ((6, 6), (None, None), (6, "6, in two ops"), ("6, in two ops", 6)):
        assert Comparison(save("a.onnx", right[0]), to_mnn(save("b.onnx", right[1]))).compare().verdict == "match"
    for wrong in ((6, None), (None, 6), (6, 8)):
        report = Comparison(save("a.onnx", wrong[0]), to_mnn(save("b.onnx", wrong[1]))).compare()
        assert report.verdict == "incomplete" and "never tells them apart" in report.notes[0]


def test_a_layer_of_the_wrong_size_is_blamed_itself(tmp_path):
    def save(name, top):
        net = Net(tmp_path)
        x = net.op("Relu", net.conv(net.input(1, 3, 12, 9), pads=[top, 0, 0, 0]), name="first")
        return net.save(net.conv(net.op("Relu", net.conv(x, 4)), 4), name=name)

    report = Comparison(save("source.onnx", 0), to_mnn(save("theirs.onnx", 1))).compare()
    assert [layer.source for layer in report.faults] == ["first"]


def test_a_missing_or_exchanged_output_is_a_fault(tmp_path):
    def save(name, **outputs):
        net = Net(tmp_path)
        x = net.input(2, 5)
        return net.save(*(net.op(op, x, name=output) for output, op in outputs.items()), name=name)

    source = save("source.onnx", a="Sin", b="Abs")
    for outputs, blamed in (({"a": "Sin"}, {"b"}), ({"a": "Abs", "b": "Sin"}, {"a", "b"})):
        report = Comparison(source, to_mnn(save("theirs.onnx", **outputs))).compare()
        assert {layer.source for layer in report.faults} == blamed


def test_a_layer_that_mnn_lacks_is_listed(net):
    source = net.save(net.op("Abs", net.op("Hardmax", net.input(2, 5))))
    assert Comparison(source, to_mnn(source, "--allowCustomOp")).compare().unsupported[0].op == "Hardmax"


@pytest.mark.parametrize("options", ["--fp16", "--weightQuantBits=8", "--weightQuantBits=5 --weightQuantAsymmetric=0"])
def test_packed_weights_are_right_and_pardon_no_fault(source, tmp_path, options):
    report = Comparison(source, to_mnn(source, *options.split())).compare()
    assert not report.faults and max(layer.local_error for layer in report.layers) < 1e-5
    wrong = to_mnn(build(tmp_path / "theirs", {3: "slight" if "fp16" in options else "flipped"}), *options.split())
    assert [layer.source for layer in Comparison(source, wrong).compare().faults] == ["relu3"]


def test_weights_in_a_side_file_are_found_or_missed(source):
    theirs = to_mnn(source, "--saveExternalData")
    assert Comparison(source, theirs).compare().verdict == "match"
    theirs.with_name("theirs.mnn.weight").unlink()
    with pytest.raises(InspectorError, match=r"theirs\.mnn\.weight, which is missing"):
        Comparison(source, theirs)


def test_the_terminal_takes_any_file_name_and_explains_bad_files(source, cli, tmp_path):
    data, path = to_mnn(source).read_bytes(), tmp_path / "модель.MNN"
    assert cli("compare", source, path)[0] == 2
    path.write_bytes(data)
    assert cli("compare", source, path)[0] == 0
    for damaged in (b"", data[: len(data) // 2], source.read_bytes(), bytes(64)):
        path.write_bytes(damaged)
        code, said = cli("compare", source, path)
        assert (code, "not an MNN model" in said) == (2, True)


@pytest.mark.parametrize(
    "head",
    [
        layer("Softmax", "y", "p"),
        layer("SoftmaxWithLoss", "y", "p"),
        layer("Softmax", "y", "q") + layer("Dropout", "q", "p"),
    ],
    ids=["softmax", "loss", "dropout"],
)
def test_a_saturated_caffe_head_does_not_hide_wrong_weights(tmp_path, head):
    weights, bias = np.random.default_rng(0).normal(0, 0.3, (5, 12)), np.array([60.0, 0, 0, 0, 0])
    text = inputs(x=(2, 12)) + layer("InnerProduct", "x", "y", "inner_product_param { num_output: 5 }", "fc") + head
    source, verdicts = write(tmp_path, text, fc=[weights, bias]), {}
    for name, stored in (("right", weights), ("wrong", weights[:, ::-1])):
        (tmp_path / name).mkdir()
        conversion = Conversion(write(tmp_path / name, text, fc=[stored, bias]), target="mnn")
        conversion.run_all()
        conversion.export(tmp_path / f"{name}.mnn", verify=False)
        verdicts[name] = Comparison(source, tmp_path / f"{name}.mnn").compare().verdict
    assert verdicts == {"right": "match", "wrong": "mismatch"}


def dense(folder, head, weights, bias):
    text = f"""main (float[2,{len(weights)}] x) => (float[2,5] p) <float low = {{0}}, float high = {{6}}> {{
        y = Gemm(x, w, b)  z = Relu(y)  above = Greater(y, low)  p = {head}
    }}"""
    return save_text(folder / "model.onnx", text, opset=13, w=weights, b=bias)


@pytest.mark.parametrize(
    ("head", "in_mnn"),
    [
        ("Min(z, high)", ["match", "mismatch"]),
        ("Cast<to = 1>(above)", ["match", "mismatch"]),
        ("Clip(y, low, high)", ["incomplete", "incomplete"]),  # MNN fuses the two, so nothing shows the weights
        ("Erf(y)", ["match", "mismatch"]),
    ],
)
def test_no_kind_of_saturation_hides_wrong_weights(tmp_path, head, in_mnn):
    weights, bias = np.random.default_rng(0).normal(0, 0.3, (12, 5)), [60, -60, 60, -60, 60]
    right, wrong = dense(tmp_path / "right", head, weights, bias), dense(tmp_path / "wrong", head, weights[::-1], bias)
    verdicts = [Comparison(right, each).compare().verdict for each in (right, wrong, to_mnn(right), to_mnn(wrong))]
    assert verdicts == ["match", "mismatch", *in_mnn]


def test_a_channel_that_a_relu_zeroes_does_not_hide_its_wrong_weights(tmp_path):
    weights, bias = np.random.default_rng(0).normal(0, 0.3, (12, 5)), [0, -60, 0, 0, 0]
    right = dense(tmp_path / "right", "Identity(z)", weights, bias)
    wrong = dense(tmp_path / "wrong", "Identity(z)", weights * [1, -1, 1, 1, 1], bias)
    assert [layer.source for layer in Comparison(right, wrong).compare().faults] == ["y"]


@pytest.mark.parametrize("head", ["Softmax(y)", "Sigmoid(y)"])
def test_a_repair_that_a_saturated_layer_would_accept_anyway_is_no_evidence(tmp_path, head):
    weights, others = np.random.default_rng(0).normal(0, 0.3, (2, 5, 5))
    bias = [60, -60, -60, -60, -60]
    right, wrong = dense(tmp_path / "right", head, weights, bias), dense(tmp_path / "wrong", head, others, bias)
    assert [(layer.source, layer.cause) for layer in Comparison(right, wrong).compare().faults] == [("y", None)]


def test_an_input_that_nothing_reads_blames_no_layer(tmp_path):
    text = "main (float[3,6] x%s) => (float[3,6] y) { y = Sin(x) }"
    theirs = to_mnn(save_text(tmp_path / "b.onnx", text % ", float[1,9] spare"))
    assert Comparison(save_text(tmp_path / "a.onnx", text % ""), theirs).compare().verdict == "match"


def test_a_constant_that_is_stored_as_halves(tmp_path):
    text, scale = "main (float[3,60] x) => (float[3,60] y) { y = Mul(x, w) }", np.linspace(0.3, 2, 180).reshape(3, 60)
    source = save_text(tmp_path / "a.onnx", text, w=scale)
    for factor, verdict in ((1, "match"), (1.003, "mismatch")):
        theirs = to_mnn(save_text(tmp_path / "b.onnx", text, w=scale * factor), "--fp16")
        assert Comparison(source, theirs).compare().verdict == verdict
