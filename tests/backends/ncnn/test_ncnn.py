"""ncnn files as the converted side, run by ncnn itself."""

import ncnn
import numpy as np
import pytest
from ncnn_models import block, plain, tagged, write
from onnx_models import save_text
from quantised_models import feed_of, pictures
from window_user import user_fixture  # noqa: F401

from inspector import Comparison, InspectorError
from inspector.backends.ncnn import format as param
from inspector.backends.ncnn.weights import _slots


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("fault", "blamed"),
    [(None, []), ("flipped", ["4"]), ("slight", ["4"]), ("no relu", ["4"]), ("padding counted", ["6"])],
)
def test_each_fault_is_located_at_any_batch_and_size_and_float16_pardons_none(tmp_path, dtype, fault, blamed):
    report = Comparison(*block(tmp_path, fault, dtype)).compare()
    assert ([layer.converted for layer in report.faults], report.verdict == "match") == (blamed, not fault)
    assert "batch 1, 2 and 3" in report.feed and report.covered_layers == 3


def test_a_fault_is_described_with_the_attributes_of_both_sides(tmp_path, cli):
    code, said = cli("compare", *block(tmp_path, "padding counted"), "--report", tmp_path / "report.html")
    for text in (said, (tmp_path / "report.html").read_text("utf-8")):
        assert "Only the border is wrong" in text and "counts_padding 1" in text and "AveragePool: kernel_shape" in text
    assert code == 1


def test_the_defaults_are_run_once_and_leave_the_verdict_alone(tmp_path):
    report = Comparison(*block(tmp_path)).compare()
    (cost,) = report.with_defaults
    assert report.verdict == "match" and cost.exact_error < 1e-5 and cost.error < 1e-2
    assert "default settings of ncnn" in report.notes[0]


@pytest.mark.parametrize(
    ("input_range", "fault", "causes"), [(3, None, []), (0.3, None, ["range-clipped"]), (3, "flipped", [None])]
)
def test_an_int8_layer_is_asked_both_questions(tmp_path, input_range, fault, causes):
    report = Comparison(*block(tmp_path, fault, input_range=input_range), feed=feed_of(tmp_path, pictures())).compare()
    assert [layer.cause for layer in report.faults] == causes
    assert report.layer_costs and (report.verdict == "match") == (not causes)


@pytest.mark.parametrize(("shape", "axis"), [("1,7,10", 0), ("1,7,10", 1), ("4,7,10", 1)])
def test_the_file_need_not_say_whether_its_blobs_lack_the_batch(tmp_path, shape, axis):
    text = f"main (float[{shape}] x) => (float[{shape}] y) {{ s = Tanh(x)  y = Softmax<axis = 1>(s) }}"
    theirs = write(tmp_path, ["Input - in0", "TanH in0 1", f"Softmax 1 out0 0={axis} 1=1"])
    report = Comparison(save_text(tmp_path / "a.onnx", text), theirs).compare()
    assert report.verdict == "match" and ("with all their axes" in report.summary()) == (axis == 1)
    wrong = write(tmp_path, ["Input - in0", "TanH in0 1", "Softmax 1 out0 0=-1 1=1"])
    assert [layer.converted for layer in Comparison(tmp_path / "a.onnx", wrong).compare().faults] == ["out0"]


def test_a_channels_last_source_is_fed_in_ncnns_order(tmp_path):
    kernel = np.random.default_rng(0).normal(size=(4, 3, 1, 1))
    text = "main (float[1,5,7,3] x) => (float[1,4,5,7] y) { t = Transpose<perm = [0, 3, 1, 2]>(x)  y = Conv(t, w) }"
    theirs = write(tmp_path, ["Input - in0", "Convolution in0 out0 0=4 1=1 6=12"], tagged(kernel))
    report = Comparison(save_text(tmp_path / "a.onnx", text, w=kernel), theirs).compare()
    assert report.verdict == "match" and "axis order [0, 3, 1, 2]" in report.summary()


def test_every_layer_that_ncnn_lacks_is_listed_and_the_rest_is_checked(tmp_path, cli, user):
    text = "main (float[1,6,4] x) => (float[1,6,4] y) { a = Tanh(x)  b = Sin(a)  c = Exp(b)  d = Cos(c)  y = Erf(d) }"
    lines = ["Input - in0", "TanH in0 1", "torch.sin 1 2", "Exp 2 3", "Cosine 3 4", "Erf 4 out0"]
    report = Comparison(save_text(tmp_path / "a.onnx", text), write(tmp_path, lines)).compare()
    assert (report.verdict, [each.op for each in report.unsupported]) == ("incomplete", ["torch.sin", "Cosine"])
    assert [layer.converted for layer in report.layers if layer.status == "ok"] == ["1", "3", "out0"]
    said = cli("compare", tmp_path / "a.onnx", tmp_path / "theirs.param")[1]
    assert "Unsupported: 2 nodes" in said and "runtime has no Cosine" in said
    user.do("open", tmp_path / "a.onnx")
    user.do("compare_with", tmp_path / "theirs.param")
    results, problems = user.window.results, user.window.problems
    assert results.isTabVisible(results.indexOf(problems)) and problems.tree.topLevelItemCount() == 2
    assert not problems.split_button.isVisibleTo(problems)


@pytest.mark.parametrize("misfit", ["Convolution 1 2 0=3 1=1 6=150", "BinaryOp 1 2 0=0"], ids=["channels", "crash"])
def test_a_layer_that_would_crash_ncnn_is_blamed(tmp_path, misfit):
    text = "main (float[1,3,6,4] x) => (float[1,3,6,4] y) { a = Tanh(x)  b = Add(a, a)  y = Erf(b) }"
    theirs = write(tmp_path, ["Input - in0", "TanH in0 1", misfit, "Erf 2 out0"], tagged(np.ones(150)))
    report = Comparison(save_text(tmp_path / "a.onnx", text), theirs).compare()
    assert [layer.converted for layer in report.faults] == ["2"]


@pytest.mark.parametrize(
    "line",
    [
        *(f"{kind} 0=6 1=3 11=2 5=1 6=108" for kind in ("Convolution", "Deconvolution", "DeformableConv2D")),
        *(f"ConvolutionDepthWise 0=6 1=3 5=1 6=54 7=6 8={term}" for term in (0, 1, 2, 101, 102)),
        *("Convolution1D 0=5 1=3 6=30", "Convolution3D 0=2 1=3 21=1 5=1 6=36", "InnerProduct 0=3 1=1 2=21 8=2"),
        *("BatchNorm 0=5", "GroupNorm 0=2 1=6", "InstanceNorm 0=3", "LayerNorm 0=7", "RMSNorm 0=7", "PReLU 0=3"),
        *("Scale 0=5 1=1", "Bias 0=3", "Normalize 3=4", "Padding 6=3", "Embed 0=4 1=9 2=1 3=36", "Quantize 0=3"),
        *("Dequantize 0=2 1=2", "Requantize 0=2 1=2 2=2", "MemoryData 0=3 1=2 2=4", "MemoryData 0=3 21=0"),
        *("LSTM 0=3 1=160 2=2 3=5", "GRU 0=3 1=45", "RNN 0=3 1=30 2=2", "MultiHeadAttention 0=8 1=2 2=48 3=5 4=7"),
        *(f"Gemm 3=1 5=1 6=1 7=2 8=3 9=5 10={layout}" for layout in range(-1, 5)),
    ],
)
def test_each_layer_takes_as_many_bytes_as_ncnn_reads(tmp_path, line):
    kind, settings = line.split(" ", 1)
    lines = ["Input - x", f"{kind} {'-' if kind == 'MemoryData' else 'x'} y {settings}", "MemoryData - next 0=1"]
    slots = _slots(param.load(write(tmp_path, lines))[1])
    path = write(
        tmp_path,
        lines,
        b"".join((tagged if each.is_tagged else plain)(np.ones(each.shape)) for each in slots) + plain(42, *[1] * 999),
    )
    net = ncnn.Net()
    assert net.load_param(str(path)) == 0 and net.load_model(str(path.with_suffix(".bin"))) == 0
    with net.create_extractor() as extractor:
        assert np.array(extractor.extract("next")[1]).tolist() == [42]


def test_files_as_users_save_them_and_files_that_are_broken(tmp_path):
    source, theirs = block(tmp_path)
    text, data = theirs.read_text(), theirs.with_suffix(".bin").read_bytes()
    saved, weights = tmp_path / "модель.PARAM", tmp_path / "модель.BIN"
    saved.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    with pytest.raises(InspectorError, match=r"модель\.bin is missing"):
        Comparison(source, saved)
    weights.write_bytes(data[:-8])
    with pytest.raises(InspectorError, match="ends before the weights of layer8"):
        Comparison(source, saved)
    weights.write_bytes(data + bytes(8))
    (tmp_path / "other").mkdir()
    (link := tmp_path / "other" / "link.param").symlink_to(saved)
    report = Comparison(source, link).compare()
    assert report.verdict == "match" and any("the last 8 bytes" in note for note in report.notes)
    for damaged, cause in ((text[:150], "ncnn model|layers"), (text.replace("Input", "pnnx.Input"), "pnnx's own")):
        saved.write_text(damaged)
        with pytest.raises(InspectorError, match=cause):
            Comparison(source, saved)


def test_weights_that_are_mended_on_disk_are_read_again(tmp_path):
    comparison = Comparison(*block(tmp_path, "flipped"))
    comparison.layer_tensors(comparison.compare().faults[0])
    (right := tmp_path / "right").mkdir()
    (tmp_path / "theirs.bin").write_bytes(block(right)[1].with_suffix(".bin").read_bytes())
    comparison.reload()
    assert comparison.compare().verdict == "match"


def test_numbered_inputs_that_changed_places_are_a_doubt(tmp_path):
    source = save_text(tmp_path / "a.onnx", "main (float[1,6] a, float[1,6] b) => (float[1,6] y) { y = Sub(a, b) }")
    for operands, verdict in (("in0,in1", "match"), ("in1,in0", "incomplete")):
        theirs = write(tmp_path, ["Input - in0", "Input - in1", f"BinaryOp {operands} out0 0=1"])
        assert Comparison(source, theirs).compare().verdict == verdict


def test_an_input_without_a_batch_axis_beside_an_image(tmp_path):
    text = "main (float[1,3,8,8] x, float[8,8] mask) => (float[1,3,8,8] y) { y = Mul(x, mask) }"
    theirs = write(tmp_path, ["Input - in0", "Input - in1", "Reshape in1 1 0=8 1=8 2=1", "BinaryOp in0,1 out0 0=2"])
    report = Comparison(save_text(tmp_path / "a.onnx", text), theirs).compare()
    assert (report.verdict, report.conditions) == ("match", ())


@pytest.mark.parametrize("is_wrong", [False, True])
def test_the_rounding_of_large_outputs_does_not_excuse_small_ones(tmp_path, is_wrong):
    weights = np.random.default_rng(0).normal(0, 0.25, (9, 16)) * np.repeat([640, 1], [4, 5])[:, None]
    text = "main (float[1,16] x) => (float[1,9] y) { y = Gemm<transB = 1>(x, w) }"
    stored = np.vstack([weights[:4], weights[:3:-1]]) if is_wrong else weights
    theirs = write(tmp_path, ["Input - in0", "InnerProduct in0 out0 0=9 2=144"], tagged(stored, "float16"))
    assert bool(Comparison(save_text(tmp_path / "a.onnx", text, w=weights), theirs).compare().faults) == is_wrong


@pytest.mark.parametrize(("factor", "verdict"), [(1, "match"), (1.3, "incomplete")])
def test_codes_that_are_written_with_one_scale_and_read_with_another(tmp_path, factor, verdict):
    kernels = np.random.default_rng(0).normal(0, 0.3, (2, 3, 3, 1, 1)).astype(np.float32)
    text = "main (float[1,3,10,14] x) => (float[1,3,10,14] y) { h = Conv(x, a)  y = Conv(h, b) }"
    per_unit = 127 / np.abs(kernels).max((2, 3, 4), keepdims=True)
    first, second = (tagged(np.rint(kernels[n] * per_unit[n]), "int8") + plain(per_unit[n]) for n in (0, 1))
    lines = ["Input - in0", "Convolution in0 1 0=3 1=1 6=9 8=102", "Convolution 1 out0 0=3 1=1 6=9 8=2"]
    theirs = write(tmp_path, lines, first + plain(127, 60 * factor) + second + plain(60))
    source = save_text(tmp_path / "a.onnx", text, a=kernels[0], b=kernels[1])
    report = Comparison(source, theirs, feed=feed_of(tmp_path, pictures())).compare()
    assert (report.verdict, any("1 is right in float" in each.text for each in report.doubts)) == (verdict, factor > 1)
