"""Reduced precision, as ONNX Runtime's tools write it. ONNX Runtime alone confirms the figures and the repairs."""

import json
from functools import partial

import ml_dtypes
import numpy as np
import onnx
import pytest
import quantised_models as models
from onnx import numpy_helper
from onnx_models import Net, save_text
from onnxruntime.quantization import QuantType
from oracle import run_onnx
from planted_faults import scramble
from quantised_models import convnet, encoder, feed_of, override, pictures, snr
from tf_models import array

from inspector import Comparison, Conversion, InspectorError, open_project, save_project

PICTURES, SEQUENCES = pictures(), list(array(3, 2, 9, 64))
# Without `reduce_range`, the integer kernels saturate on CPUs that lack VNNI.
STATIC = {
    "qdq": models.static,
    "per channel": partial(models.static, per_channel=True),
    "operators": models.in_operators,
    "operators per channel": partial(models.in_operators, per_channel=True, reduce_range=True),
}


def causes(report):
    return [(layer.source, layer.cause) for layer in report.faults]


def scrambled(path):
    scramble(model := onnx.load(path))
    onnx.save(model, path)
    return path


def repaired(comparison, folder):
    step = comparison.repair()
    assert (step.failure, step.refusals) == (None, ())
    report = comparison.export(folder / "repaired.onnx")
    assert report.verdict == "match"
    return folder / "repaired.onnx"


def weights_in(path, stored):
    """Each MatMul's weights are stored in int8 by column, or in bfloat16, and widened when it runs."""
    model, nodes = onnx.load(path), []
    for weight in [each for each in model.graph.initializer if len(each.dims) == 2]:
        floats, name = numpy_helper.to_array(weight), weight.name
        scales = np.abs(floats).max(0) / 127
        narrow = np.rint(floats / scales).astype(np.int8) if stored == "int8" else floats.astype(ml_dtypes.bfloat16)
        weight.CopyFrom(numpy_helper.from_array(narrow, f"{name}_narrow"))
        model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}_scales"))
        widen = (
            ("DequantizeLinear", [weight.name, f"{name}_scales"], {})
            if stored == "int8"
            else ("Cast", [weight.name], {"to": 1})
        )
        nodes.append(onnx.helper.make_node(widen[0], widen[1], [name], **widen[2]))
    for node in nodes:
        model.graph.node.insert(0, node)
    onnx.save(model, path.with_name("theirs.onnx"))
    return path.with_name("theirs.onnx")


WITHOUT_RANGES = {
    "dynamic": models.dynamic,
    "dynamic per channel": lambda path: models.dynamic(path, per_channel=True, weight_type=QuantType.QUInt8),
    "int4": models.packed,
    "int8 weights": lambda path: weights_in(path, "int8"),
    "bfloat16 weights": lambda path: weights_in(path, "bfloat16"),
    "float16": models.halved,
}


@pytest.mark.parametrize("form", STATIC)
def test_a_healthy_static_model_matches_with_the_figures_of_a_plain_run(tmp_path, form):
    source = convnet(tmp_path)
    theirs = scrambled(STATIC[form](source, PICTURES))
    report = Comparison(source, theirs, feed=feed_of(tmp_path, PICTURES)).compare()
    assert (report.verdict, report.covered_layers) == ("match", 5)
    assert {layer.source for layer in report.layers} >= {"a", "pool", "b", "c", "sum", "gate", "join", "d", "scores"}
    assert {layer.converted for layer in report.layers} <= {
        name for n in onnx.load(theirs).graph.node for name in n.output
    }
    (cost,) = report.output_costs
    each = [snr(source, theirs, [x]) for x in PICTURES]
    assert (cost.snr, cost.worst_snr) == pytest.approx((snr(source, theirs, PICTURES), min(each)), abs=0.01)
    choices = [[run_onnx(model, {"x": x})["scores"].argmax() for x in PICTURES] for model in (source, theirs)]
    assert (cost.worst_sample, cost.top1) == (f"{np.argmin(each)}.npy", np.mean(np.equal(*choices)))


@pytest.mark.parametrize("form", STATIC)
@pytest.mark.parametrize(("top", "cause"), [(0.6, "range-clipped"), (90, "range-coarse")])
def test_a_bad_range_is_blamed_alone_ranks_first_and_is_set_from_the_samples(tmp_path, form, top, cause):
    source = convnet(tmp_path)
    healthy = snr(source, STATIC[form](source, PICTURES), PICTURES)
    theirs = STATIC[form](source, PICTURES, **override("a", 0, top))
    comparison = Comparison(source, theirs, feed=feed_of(tmp_path, PICTURES))
    report = comparison.compare()
    assert causes(report) == [("a", cause)] and report.layer_costs[0].source == "a"
    assert f"{top:.3g}" in report.faults[0].note
    before, fixed = [node.op_type for node in onnx.load(theirs).graph.node], repaired(comparison, tmp_path)
    assert sorted(node.op_type for node in onnx.load(fixed).graph.node) == sorted(before)
    assert snr(source, fixed, PICTURES) > healthy - 2


def test_the_clipped_share_is_that_of_the_source(tmp_path):
    source = save_text(tmp_path / "source.onnx", "main (float[10,10] x) => (float[10,10] y) { y = Abs(x) }")
    text = """main (float[10,10] x) => (float[10,10] y) <float scale = {0.001176}, uint8 zero = {0}> {
        a = Abs(x)  q = QuantizeLinear(a, scale, zero)  y = DequantizeLinear(q, scale, zero) }"""
    values = np.concatenate([np.linspace(0, 0.29, 82), np.linspace(0.5, 1.72, 18)]).astype("f").reshape(10, 10)
    report = Comparison(source, save_text(tmp_path / "theirs.onnx", text), feed=feed_of(tmp_path, [values])).compare()
    assert report.faults[0].note.startswith("The range ends at 0.3; values reach 1.72; 18% are clipped")


@pytest.mark.parametrize("form", STATIC)
@pytest.mark.parametrize(
    ("fault", "found"), [({"flips": True}, ("b", "kernel-flipped")), ({"mode": "edge"}, ("pad", "padding"))]
)
def test_a_float_fault_in_a_static_model_is_found_without_a_feed_and_repaired(tmp_path, form, fault, found):
    source, theirs = convnet(tmp_path), STATIC[form](convnet(tmp_path, "wrong.onnx", **fault), PICTURES)
    assert causes(Comparison(source, theirs).compare()) == [found]
    fixed = repaired(Comparison(source, theirs, feed=feed_of(tmp_path, PICTURES)), tmp_path)
    others = pictures(2, 5, (2, 3, 12, 8))
    assert snr(source, fixed, others) > max(snr(source, theirs, others), 25)


@pytest.mark.parametrize("ceiling", [None, 6])
def test_with_no_feed_the_ranges_are_not_judged(tmp_path, ceiling):
    source = convnet(tmp_path, ceiling=ceiling)
    report = Comparison(source, models.static(source, PICTURES)).compare()
    assert (report.verdict, [doubt.reason for doubt in report.doubts]) == ("incomplete", ["ranges-need-data"])


def test_a_reader_that_believes_another_scale_is_a_fault(tmp_path):
    text = "main (float[4,9] x) => (float[4,9] y) <float a = {0.03}, float b = {0.04}, int8 zero = {0}> { %s }"
    source = save_text(tmp_path / "source.onnx", text % "y = Sin(x)")
    theirs = text % "q = QuantizeLinear(x, a, zero)  d = DequantizeLinear(q, b, zero)  y = Sin(d)"
    report = Comparison(
        source, save_text(tmp_path / "theirs.onnx", theirs), feed=feed_of(tmp_path, [array(4, 9)])
    ).compare()
    assert report.verdict == "mismatch"


def test_an_output_in_codes_is_compared_by_its_values(tmp_path):
    source = save_text(tmp_path / "source.onnx", "main (float[4,9] x) => (float[4,9] y) { y = Sin(x) }")
    text = """main (float[4,9] x) => (uint8[4,9] y) <float scale = {0.008}, uint8 zero = {128}> {
        s = %s(x)  y = QuantizeLinear(s, scale, zero) }"""
    feed = feed_of(tmp_path, [array(4, 9)])
    right, wrong = (
        Comparison(source, save_text(tmp_path / "q.onnx", text % op), feed=feed).compare() for op in ("Sin", "Tanh")
    )
    assert (right.verdict, wrong.verdict) == ("match", "mismatch") and 45 < right.output_costs[0].snr < 55


def test_scores_that_share_a_range_with_boxes_are_kept_in_float(tmp_path):
    net = Net(tmp_path)
    x = net.input(1, 3, 10, 14)
    boxes = net.op("Mul", net.conv(x), np.float32(8), name="boxes")
    source = net.save(net.op("Concat", boxes, net.op("Sigmoid", net.conv(x), name="scores"), axis=1, name="y"))
    comparison = Comparison(source, models.static(source, PICTURES), feed=feed_of(tmp_path, PICTURES))
    (fault,) = comparison.compare().faults
    assert (fault.source, fault.cause) == ("y", "range-coarse") and "the values of scores" in fault.note
    got, want = (run_onnx(each, {"x": PICTURES[0]})["y"][:, 4:] for each in (repaired(comparison, tmp_path), source))
    assert np.abs(got - want).max() < 0.03


@pytest.mark.parametrize("form", WITHOUT_RANGES)
@pytest.mark.parametrize("is_spelled_out", [False, True])
def test_a_wrong_epsilon_stays_visible_in_every_form(tmp_path, form, is_spelled_out):
    source, reduce = encoder(tmp_path, is_spelled_out=is_spelled_out), WITHOUT_RANGES[form]
    feed = feed_of(tmp_path, SEQUENCES)
    report = Comparison(source, theirs := scrambled(reduce(source)), feed=feed).compare()
    assert (report.verdict, report.covered_layers) == ("match", 4)
    assert report.output_costs[0].top1 is None
    assert report.output_costs[0].snr == pytest.approx(
        snr(source, theirs, SEQUENCES), abs=6 if form == "float16" else 0.01
    )
    epsilon = 0.1 if form == "float16" else 1e-3  # its scale is rounded too
    comparison = Comparison(source, reduce(encoder(tmp_path, "wrong.onnx", epsilon, is_spelled_out)), feed=feed)
    assert causes(comparison.compare()) == [("b_norm", "epsilon")]
    repaired(comparison, tmp_path)


@pytest.mark.parametrize("gain", [1.0002, 1.004, 1.012])
def test_a_rounded_layer_does_not_pardon_a_small_float_fault_just_above_it(tmp_path, gain):
    text = "main (float[9,64] x) => (float[9,64] y) { s = Sin(x)  scaled = Mul(s, gain)  y = MatMul(scaled, w) }"
    source = save_text(tmp_path / "source.onnx", text, gain=3, w=array(64, 64))
    theirs = models.dynamic(save_text(tmp_path / "wrong.onnx", text, gain=3 * gain, w=array(64, 64)))
    assert causes(Comparison(source, scrambled(theirs)).compare()) == [("scaled", "constant")]


def test_weights_whose_steps_are_far_too_coarse(tmp_path):
    source = encoder(tmp_path)
    model = onnx.load(source)
    weight = next(each for each in model.graph.initializer if list(each.dims) == [64, 96])
    codes, name = np.rint(numpy_helper.to_array(weight) / 0.2).astype(np.int8), weight.name
    weight.CopyFrom(numpy_helper.from_array(codes, "codes"))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(0.2), "step"))
    model.graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", ["codes", "step"], [name]))
    onnx.save(model, tmp_path / "theirs.onnx")
    comparison = Comparison(source, tmp_path / "theirs.onnx", feed=feed_of(tmp_path, SEQUENCES))
    assert causes(comparison.compare()) == [("a_up", "range-coarse")]
    assert snr(source, repaired(comparison, tmp_path), SEQUENCES) > 120


@pytest.mark.parametrize("keeps_ends", [True, False])
def test_an_overflow_that_the_cpu_hides_is_found_and_kept_in_float(tmp_path, keeps_ends):
    source = encoder(tmp_path, is_spelled_out=True, gain=300)
    comparison = Comparison(source, models.halved(source, keep_io_types=keeps_ends))
    assert causes(comparison.compare()) == [("b_square", "overflow")]
    assert "b_square" in repaired(comparison, tmp_path).read_bytes().decode("latin-1")


def test_weights_that_underflow(tmp_path):
    text = "main (float[4,64] x) => (float[4,64] y) { big = Mul(x, gain)  h = MatMul(big, w)  y = Mul(h, gain) }"
    source = save_text(tmp_path / "source.onnx", text, gain=1024, w=array(64, 64) * 2e-7)
    report = Comparison(source, models.halved(source, min_positive_val=6e-8)).compare()
    assert causes(report) == [("h", "underflow")] and "of its weights underflow float16" in report.faults[0].note


def test_our_own_overflow_is_the_same_fault_in_compare_and_can_be_kept_in_float(tmp_path):
    source = encoder(tmp_path, is_spelled_out=True, gain=300)
    (conversion := Conversion(source, fp16=True)).run_all()
    assert conversion.export(tmp_path / "half.onnx").verdict == "match"  # one op takes its statistics in float32
    (conversion := Conversion(source, fp16=True)).run_all(skip=["recognise-norm"])
    ours = conversion.export(tmp_path / "half.onnx")
    assert causes(ours) == causes(Comparison(source, tmp_path / "half.onnx").compare()) == [("b_square", "overflow")]
    step = conversion.keep_in_float()
    assert step.name == "half-precision" and 0 < len(step.declined) < len(step.sites) / 3
    assert conversion.export(tmp_path / "half.onnx").verdict == "match"


def test_layers_are_ranked_by_their_effect_and_not_their_own_noise(tmp_path):
    text = """main (float[8,32] x) => (float[8,32] y) <float coarse = {0.03}, float fine = {0.008}, int8 zero = {0}> {
        a = Sin(x)  b = Cos(x)  %s  faint = Mul(%s, weight)  y = Add(faint, %s) }"""
    rounding = """qa = QuantizeLinear(a, coarse, zero)  ra = DequantizeLinear(qa, coarse, zero)
        qb = QuantizeLinear(b, fine, zero)  rb = DequantizeLinear(qb, fine, zero)"""
    source = save_text(tmp_path / "source.onnx", text % ("", "a", "b"), weight=0.01)
    theirs = save_text(tmp_path / "theirs.onnx", text % (rounding, "ra", "rb"), weight=0.01)
    first, second = Comparison(source, theirs, feed=feed_of(tmp_path, [array(8, 32) * 3])).compare().layer_costs
    assert (first.source, second.source) == ("b", "a") and second.own_snr < first.own_snr - 10
    assert (first.output_snr, second.output_snr) == pytest.approx((first.own_snr, second.own_snr + 40), abs=1)


@pytest.mark.parametrize("form", [*STATIC, *WITHOUT_RANGES])
def test_with_every_layer_in_float_the_model_is_the_source_again(tmp_path, form):
    source, arrays = (convnet(tmp_path), PICTURES) if form in STATIC else (encoder(tmp_path), SEQUENCES)
    theirs = STATIC[form](source, arrays) if form in STATIC else WITHOUT_RANGES[form](source)
    comparison = Comparison(source, theirs, feed=feed_of(tmp_path, arrays[:1]))
    comparison.keep_in_float([cost.converted for cost in comparison.compare().layer_costs])
    assert comparison.export(tmp_path / "float.onnx").verdict == "match"
    assert snr(source, tmp_path / "float.onnx", [x[..., 1:, :] for x in arrays]) > 110


@pytest.mark.parametrize("form", ["qdq", "operators"])
def test_the_fewest_layers_that_reach_an_snr_are_saved_in_a_project(tmp_path, form):
    source = convnet(tmp_path)
    theirs, feed = STATIC[form](source, PICTURES), feed_of(tmp_path, PICTURES)
    comparison, wanted = Comparison(source, theirs, feed=feed), snr(source, theirs, PICTURES) + 6
    ranked = [cost.converted for cost in comparison.compare().layer_costs]
    kept = comparison.reach_snr(wanted).action.settings["layers"]
    comparison.export(tmp_path / "enough.onnx")
    assert snr(source, tmp_path / "enough.onnx", PICTURES) >= wanted and kept == ranked[: len(kept)] != ranked
    save_project(comparison, tmp_path / "kept.giproj")
    open_project(tmp_path / "kept.giproj").export(tmp_path / "again.onnx", verify=False)
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "enough.onnx").read_bytes()
    if kept[:-1]:
        comparison.undo()
        comparison.keep_in_float(kept[:-1])
        assert comparison.compare().output_costs[0].snr < wanted
    with pytest.raises(InspectorError, match="no layer that ends in nothing"):
        comparison.keep_in_float(["nothing"])


def test_the_terminal_prints_the_costs_and_reaches_an_snr(tmp_path, cli):
    source = convnet(tmp_path)
    theirs, feed = models.static(source, PICTURES, **override("b", 0, 0.3)), feed_of(tmp_path, PICTURES)
    reports = ["--report", tmp_path / "r.json", "--report", tmp_path / "r.html"]
    code, said = cli(
        "compare", source, theirs, "--feed", feed, "--repair", tmp_path / "fixed.onnx", "--reach", 46, *reports
    )
    assert code == 1 and "top-1 agreement" in said and "[range-clipped]" in said
    assert snr(source, tmp_path / "fixed.onnx", PICTURES) >= 46
    assert json.loads((tmp_path / "r.json").read_text())["layer_costs"][0]["cause"] == "range-clipped"
    assert "What reduced precision costs" in (tmp_path / "r.html").read_text("utf-8")
    assert cli("compare", source, theirs, "--reach", 46)[0] == 2
    assert cli("convert", source, tmp_path / "half.onnx", "--fp16", "--reach", 78, "--feed", feed)[0] == 0
    assert snr(source, tmp_path / "half.onnx", PICTURES) >= 78
