"""Another tool's conversion, with scrambled names and planted faults."""

import io
import json
import zipfile

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx_models import Net, compare_texts, save_text
from oracle import assert_same, run_onnx
from PIL import Image
from tf_models import array, fused_batch_norm, save

from inspector import Comparison, Conversion, InspectorError
from inspector.compare.causes.descriptions import describe_error
from inspector.compare.samples.feed import Feed
from inspector.compare.samples.preprocessing import ImageSettings
from inspector.passes import linear_layers
from inspector.progress import Progress

IMAGE = array(2, 8, 8, 3)  # square maps, on which a wrong axis order fits the shapes
KERNELS = {
    "a": array(3, 3, 3, 4),
    "b": array(3, 3, 4, 4),
    "c": array(3, 3, 4, 4, seed=1),
    "d": array(3, 3, 4, 4, seed=2),
}
DENSE = array(4 * 4 * 4, 5)
GAMMA, BETA, MEAN, SPREAD = array(4, 4)
VARIANCE, BIAS = SPREAD**2 + 0.1, array(4)


def source(x):
    def unit(x, name, stride=1):
        y = tf.nn.bias_add(tf.nn.conv2d(x, KERNELS[name] * 0.5, stride, "SAME"), BIAS)
        if name != "b":
            return fused_batch_norm(y, 4, epsilon=1e-2)[0]
        return tf.nn.batch_normalization(y, *map(tf.constant, (MEAN, VARIANCE, BETA, GAMMA)), 1e-2)  # as Keras 3 does

    a = tf.nn.relu6(unit(x, "a", 2))
    y = tf.nn.avg_pool2d(tf.nn.relu6(unit(a, "b")) + a, 3, 1, "SAME")
    y = unit(unit(tf.compat.v1.image.resize_bilinear(y, [8, 8], align_corners=True), "c"), "d", 2)
    return tf.matmul(tf.reshape(tf.nn.relu6(y), [2, -1]), DENSE)


def conversion_of_source(folder, faults=(), dtype=np.float32):
    """Channels-first throughout, batch norms folded. `faults` holds pairs of a layer and what is wrong with it."""
    net, wrong = Net(folder, dtype=dtype), dict(faults)

    def unit(x, name, stride=1):
        fault, kernel = wrong.get(name), KERNELS[name].transpose(3, 2, 0, 1) * 0.5
        scale = GAMMA / np.sqrt(VARIANCE + (3e-4 if fault == "epsilon" else 1e-2))
        bias = (BIAS if fault == "bias-not-scaled" else BIAS * scale) - MEAN * scale + BETA
        kernel = {
            "kernel-transposed": kernel.swapaxes(2, 3),
            "kernel-flipped": kernel[:, :, ::-1, ::-1],
            "channel-order": kernel[:, ::-1],
            "unknown": kernel + array(*kernel.shape) * 0.1,
        }.get(fault, kernel)
        pads = [1, 1, 0, 0] if fault == "padding" else [0, 0, 1, 1] if stride == 2 else [1] * 4
        weights = (kernel * scale[:, None, None, None]).astype(dtype)
        y = net.op("Conv", x, weights, bias.astype(dtype), name=name, strides=[stride] * 2, pads=pads)
        if name == "c" or fault == "activation":
            return y
        if wrong.get(f"{name}6"):
            return net.op("Relu", y, name=f"{name}6")
        return net.op("Clip", y, dtype(0), dtype(6), name=f"{name}6")

    a = unit(net.input(2, 3, 8, 8, name="t0", value=IMAGE.transpose(0, 3, 1, 2).astype(dtype)), "a", 2)
    y = net.op("Add", unit(a, "b"), a)
    y = net.op("AveragePool", y, name="pool", kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=int("pool" in wrong))
    grid = "asymmetric" if "resize" in wrong else "align_corners"
    y = net.op("Resize", y, "", "", [2, 4, 8, 8], name="resize", mode="linear", coordinate_transformation_mode=grid)
    weights = DENSE if "dense" in wrong else DENSE.reshape(4, 4, 4, 5).transpose(2, 0, 1, 3).reshape(64, 5)
    return net.save(
        net.op("MatMul", net.op("Flatten", unit(unit(y, "c"), "d", 2)), weights.astype(dtype), name="dense")
    )


@pytest.fixture(scope="module")
def source_file(tmp_path_factory):
    return save(tmp_path_factory.mktemp("source"), source, IMAGE)[0]


def causes(report):
    return [(layer.converted, layer.cause) for layer in report.faults]


def test_a_right_conversion_in_the_other_layout_matches(source_file, tmp_path):
    report = Comparison(source_file, conversion_of_source(tmp_path)).compare()
    assert (report.verdict, {layer.status for layer in report.layers}) == ("match", {"ok"})
    assert {layer.converted for layer in report.layers} >= {"a", "b", "c", "d", "pool", "resize", "dense"}


@pytest.mark.parametrize(
    "faults",
    [
        [("a", "epsilon")],
        [("b", "epsilon")],
        [("b", "bias-not-scaled")],
        [("a", "channel-order"), ("pool", "pool-padding"), ("resize", "resize-mode"), ("dense", "flatten-order")],
        [("a6", "activation"), ("d", "padding")],
        [("a", "activation"), ("b", "kernel-flipped")],
        [("b", "activation")],
        [("d", "activation"), ("dense", "flatten-order")],
        [("c", "kernel-transposed"), ("d", "kernel-flipped")],
    ],
    ids=str,
)
def test_every_fault_is_named_and_repaired(source_file, tmp_path, faults):
    comparison = Comparison(source_file, conversion_of_source(tmp_path, faults))
    assert causes(comparison.compare()) == faults
    step = comparison.repair()
    assert len(step.sites) == len(faults) and step.diff
    assert comparison.export(tmp_path / "repaired.onnx").verdict == "match"
    feeds = {"t0": array(2, 3, 8, 8, seed=5)}
    assert_same(run_onnx(tmp_path / "repaired.onnx", feeds), run_onnx(conversion_of_source(tmp_path), feeds), 1e-4)


@pytest.mark.parametrize(
    "faults", [[("b", "unknown")], [("c", "unknown")], [("c", "unknown"), ("d", "padding")]], ids=str
)
def test_an_unknown_fault_gets_no_cause_and_no_innocent_is_blamed(source_file, tmp_path, faults):
    report = Comparison(source_file, conversion_of_source(tmp_path, faults)).compare()
    assert causes(report) == [(name, None if cause == "unknown" else cause) for name, cause in faults]
    assert "elements are wrong" in report.faults[0].note


def test_the_command_describes_the_model_as_given(source_file, tmp_path, cli):
    converted = conversion_of_source(tmp_path, [("b", "epsilon")])
    reports = ["--report", tmp_path / "r.json", "--report", tmp_path / "r.html"]
    code, said = cli("compare", source_file, converted, "--repair", tmp_path / "fixed.onnx", *reports)
    sentence, page = "Folded with epsilon 3e-4; the source has 1e-2", (tmp_path / "r.html").read_text("utf-8")
    assert (code, json.loads((tmp_path / "r.json").read_text())["verdict"]) == (1, "mismatch")
    assert f"[epsilon] {sentence}" in said and page.index(sentence) < page.index("Error by layer")
    assert cli("compare", source_file, tmp_path / "fixed.onnx", "--repair", tmp_path / "again.onnx")[0] == 0
    assert (tmp_path / "again.onnx").exists()
    assert cli("compare", source_file, converted, "--tolerance", "0.2")[0] == 0


def test_half_precision_gets_its_own_tolerance_and_a_ranking(source_file, tmp_path, cli):
    code, said = cli("compare", source_file, conversion_of_source(tmp_path, dtype=np.float16))
    assert (code, "SNR" in said) == (0, True)
    assert Comparison(source_file, conversion_of_source(tmp_path, dtype=np.float16)).compare().layer_costs
    report = Comparison(source_file, conversion_of_source(tmp_path, [("c", "kernel-flipped")], np.float16)).compare()
    assert causes(report) == [("c", "kernel-flipped")]


def test_int8_matches_and_ranks_its_coarsest_layer_first(tmp_path):
    def build(name, steps):
        net = Net(tmp_path)
        y = net.input(1, 4, 9, 8)
        for index, step in enumerate(steps):
            y = net.op("Tanh", net.conv(y, 4), name=f"tanh{index}")
            if step:
                quantised = net.op("QuantizeLinear", y, np.float32(step), np.int8(0))
                y = net.op("DequantizeLinear", quantised, np.float32(step), np.int8(0), name=f"rounded{index}")
        return net.save(y, name=name)

    np.save(feed := tmp_path / "x.npy", Net(tmp_path).array(1, 4, 9, 8))
    report = Comparison(
        build("source.onnx", [0, 0, 0]), build("int8.onnx", [1 / 127, 1 / 20, 1 / 127]), feed=feed
    ).compare()
    assert report.verdict == "match"
    assert min(report.layers, key=lambda layer: layer.snr or np.inf).source == "tanh1"


def test_outputs_that_are_swapped_or_missing_never_match(tmp_path):
    def build(name, ops):
        net = Net(tmp_path)
        x = net.input(2, 3)
        return net.save(*(net.op(op, x, name=output) for output, op in ops.items()), name=name)

    source = build("source.onnx", {"p": "Exp", "q": "Tanh"})
    assert Comparison(source, build("a.onnx", {"u": "Tanh", "v": "Exp"})).compare().verdict == "match"
    assert len(Comparison(source, build("b.onnx", {"p": "Tanh", "q": "Exp"})).compare().faults) == 2
    assert [layer.source for layer in Comparison(source, build("c.onnx", {"u": "Exp"})).compare().faults] == ["q"]
    assert Comparison(source, build("d.onnx", {"u": "Sin", "v": "Cos"})).compare().faults[0].is_unsure


def test_pairs_can_be_broken_and_pinned(source_file, tmp_path):
    comparison = Comparison(source_file, conversion_of_source(tmp_path))
    twins = {layer.converted: layer.source for layer in comparison.compare().layers}
    comparison.pin("pool", None)
    assert "pool" not in [layer.converted for layer in comparison.compare().layers]
    comparison.pin("pool", twins["a6"])
    assert comparison.compare().faults[0].converted == "pool"
    comparison.pin("pool", twins["pool"])
    assert comparison.compare().verdict == "match"
    with pytest.raises(InspectorError, match="no tensor named"):
        comparison.pin("pool", "nothing")


def test_a_model_for_other_inputs_is_refused(source_file, net):
    with pytest.raises(InspectorError, match="its input x 2×5 fits none of the source's"):
        Comparison(source_file, net.save(net.op("Relu", net.input(2, 5))))


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_dump_shows_where_the_error_starts(net, tmp_path, as_folder):
    names = ["one/a", "one/b", "two/c", "two/d"]
    y = net.input(1, 4, 12, 9)
    for name in names:
        y = net.conv(y, 4, name=name)
    good = run_onnx(net.save(*names, name="all.onnx"), net.feeds)
    np.savez(tmp_path / "feed.npz", **net.feeds)

    def compare(arrays):
        np.savez(tmp_path / "dump.npz", **arrays)
        (folder := tmp_path / f"dump{len(list(tmp_path.iterdir()))}").mkdir()
        for name, each in arrays.items():
            np.save(folder / f"{name.replace('/', '_')}.npy", each)
        return Comparison(
            net.save(y), folder if as_folder else tmp_path / "dump.npz", feed=tmp_path / "feed.npz"
        ).compare()

    report = compare({f"blob{i}": each.transpose(0, 2, 3, 1) for i, each in enumerate(good.values())})
    assert (report.verdict, [layer.source for layer in report.layers]) == ("match", names)
    assert "accumulated errors only" in report.notes[0]
    report = compare({name: each * np.float32(1 + 0.01 * name.startswith("two")) for name, each in good.items()})
    assert [layer.status for layer in report.layers] == ["ok", "ok", "fault", "inherited"]
    assert compare({"one/a": good["one/a"]}).verdict == "incomplete"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda a: np.pad(a[:, :, 1:, :], [(0, 0), (0, 0), (1, 0), (0, 0)]), "Only the border"),
        (lambda a: a * np.array([1, 1, 2, 1], "f")[:, None, None], "Only 1 of 4 channels is wrong: 2"),
        (lambda a: a * np.array([2, 3, 4, 5], "f")[:, None, None], "scaled, by a factor from 2 to 5"),
        (lambda a: a + np.array([2, 3, 4, 5], "f")[:, None, None], "off by a constant, from 2 to 5"),
        (lambda a: np.where(a == a[1, 2, 3, 4], np.nan, a), "first NaN is here, at [1, 2, 3, 4]"),
        (lambda a: np.where(a > 2, np.inf, a), "first overflow"),
    ],
)
def test_errors_with_no_cause_are_described(spoil, words):
    assert words in describe_error(array(2, 4, 6, 7), spoil(array(2, 4, 6, 7)), 1e-4)


def test_the_step_and_site_that_broke_our_own_pipeline(net, tmp_path, monkeypatch):
    y = net.input(1, 4, 16, 12)
    for name in "abcde":
        y = net.batch_norm(net.conv(net.op("Pad", y, [0, 0, 1, 0, 0, 0, 0, 1]), 4, name=name), name=f"bn_{name}")
    conversion = Conversion(net.save(y))
    conversion.run_all(until="fuse-bias")
    assert conversion.find_breaking_step() is None
    right = linear_layers.LinearLayer.bias
    monkeypatch.setattr(linear_layers.LinearLayer, "bias", lambda layer, c: right(layer, c) * (layer.node.name != "d"))
    conversion.run_all()
    step, site = conversion.find_breaking_step()
    assert (step.name, site.title) == ("fold-batch-norm", "d")

    (fault,) = conversion.compare().faults
    expected, actual = conversion.layer_tensors(fault)
    assert np.abs(expected - actual).max() == pytest.approx(fault.max_abs)
    conversion.export_reproduction(tmp_path / "bug.zip", fault)
    with zipfile.ZipFile(tmp_path / "bug.zip") as archive:
        inputs, outputs = (dict(np.load(io.BytesIO(archive.read(f"{name}.npz")))) for name in ("inputs", "expected"))
        model = archive.extract("model.onnx", tmp_path / "bug")
    assert [node.op_type for node in onnx.load(model).graph.node] == ["Conv"]
    error = np.abs(run_onnx(model, inputs)["bn_d"] - outputs["bn_d"]).max() / np.abs(outputs["bn_d"]).max()
    assert error == pytest.approx(fault.local_error, 1e-3)


def test_an_image_with_mean_std_and_bgr(net, tmp_path):
    Image.new("RGB", (9, 5), (10, 20, 30)).save(tmp_path / "picture.png")
    graph = Conversion(net.save(net.op("Relu", net.input(1, 3, 4, 6)))).work.file.model.graph
    fed = (
        Feed((tmp_path / "picture.png",), image=ImageSettings((1, 2, 3), 2, is_bgr=True))
        .samples(graph)[0]
        .arrays(graph)["x"]
    )
    assert (fed.shape, fed[0, :, 0, 0].tolist()) == ((1, 3, 4, 6), [14.5, 9, 3.5])


def test_a_quantised_source_earns_its_conversion_no_slack(tmp_path):
    def build(name, factor):
        net = Net(tmp_path)
        y = net.op("QuantizeLinear", net.input(4, 5), np.float32(0.05), np.int8(0))
        return net.save(net.op("Mul", net.op("DequantizeLinear", y, np.float32(0.05)), np.float32(factor)), name=name)

    assert Comparison(build("source.onnx", 2), build("other.onnx", 2.01)).compare().verdict == "mismatch"


def test_a_faulty_kernel_can_be_seen_beside_the_one_it_should_be(source_file, tmp_path):
    comparison = Comparison(source_file, conversion_of_source(tmp_path, [("c", "kernel-flipped")]))
    node = next(node for node in comparison.current.model.graph if node.name == "c")
    flipped_back = node.inputs[1].const_value.numpy()[:, :, ::-1, ::-1]
    np.testing.assert_allclose(
        comparison.work.expected_weight(comparison.current, node, 1, Progress()), flipped_back, rtol=1e-5
    )


def compared(tmp_path, build):
    """`build(net, is_source)` returns the outputs of each model in turn."""
    paths = [(net := Net(tmp_path)).save(*build(net, name == "s.onnx"), name=name) for name in ("s.onnx", "c.onnx")]
    return Comparison(*paths).compare()


@pytest.mark.parametrize("last", ["ArgMax", "Softmax"])
def test_a_confident_output_does_not_hide_a_fault_above_it(tmp_path, last):
    def build(net, is_source):
        kernel = net.array(4, 3, 3, 3)
        y = net.op("Conv", net.input(1, 3, 6, 7), kernel if is_source else kernel[:, :, ::-1, ::-1], name="conv")
        y = net.op("Gemm", net.op("Flatten", net.op("Relu", y)), net.array(80, 3) * 0.01, np.array([0, 90, 0], "f"))
        return [net.op(last, y, axis=1)]

    assert causes(compared(tmp_path, build)) == [("conv", "kernel-flipped")]


def test_an_attention_mask_does_not_hide_wrong_scores(tmp_path):
    def build(net, is_source):
        scores = net.op("Mul", net.input(4, 4), np.float32(1 if is_source else 1.003))
        return [net.op("Softmax", net.op("Add", scores, np.triu(np.full((4, 4), -1e9, "f"), 1)))]

    assert compared(tmp_path, build).verdict == "mismatch"


def test_random_ids_reach_the_whole_table(tmp_path):
    def build(net, is_source):
        table = net.array(10, 4) * (np.arange(10)[:, None] < (10 if is_source else 2))
        return [net.op("Gather", table, net.input(30, value=np.zeros(30, np.int64)))]

    assert compared(tmp_path, build).verdict == "mismatch"


def test_relu_for_relu6_is_found_on_a_sample_of_large_values(tmp_path):
    def build(net, is_source):
        x = net.input(13, 14)
        return [net.op("Sin", net.op("Clip", x, np.float32(0), np.float32(6)) if is_source else net.op("Relu", x))]

    (fault,) = compared(tmp_path, build).faults
    assert (fault.cause, "0 to 255" in fault.sample) == ("activation", True)


def test_relu_for_relu6_is_no_match_even_if_the_input_stays_low(tmp_path):
    def build(net, is_source):
        x = net.op("Tanh", net.input(3, 4))
        return [net.op("Exp", net.op("Clip", x, np.float32(0), np.float32(6)) if is_source else net.op("Relu", x))]

    report = compared(tmp_path, build)
    assert report.verdict == "incomplete" and "applies Relu and the source Relu6" in report.notes[0]


def test_a_wrong_stride_is_blamed_where_it_is(tmp_path):
    def build(net, is_source):
        y = net.op("Relu", net.conv(net.input(1, 3, 15, 16), name="first", strides=[2 if is_source else 1] * 2))
        return [net.conv(net.conv(y, 4), 4)]

    assert causes(compared(tmp_path, build)) == [("first", "attribute")]


def test_renamed_inputs_that_changed_places(tmp_path):
    def build(net, is_source):
        a, b = (net.input(2, 3, name=name) for name in ("ab" if is_source else "pq"))
        return [net.op("Sub", *([a, b] if is_source else [b, a]))]

    assert compared(tmp_path, build).verdict == "match"


def test_a_faulty_conversion_with_external_data_is_repaired(source_file, tmp_path):
    model = onnx.load(conversion_of_source(tmp_path, [("b", "kernel-flipped")]))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=200)
    comparison = Comparison(source_file, tmp_path / "split.onnx")
    comparison.repair()
    assert comparison.export(tmp_path / "fixed.onnx").verdict == "match"


def test_a_lost_transpose_before_a_flatten_is_not_blamed_on_the_layer_above(tmp_path):
    def build(net, is_source):
        y = net.op("Relu", net.conv(net.input(1, 3, 5, 7)))
        y = net.op("Transpose", y, perm=[0, 2, 3, 1]) if is_source else y
        return [net.op("MatMul", net.op("Flatten", y), net.array(72, 5), name="dense")]

    assert causes(compared(tmp_path, build)) == [("dense", "flatten-order")]


@pytest.mark.parametrize("is_wrong", [False, True])
def test_repeated_nodes_that_the_converter_merged_lead_on_to_every_branch(tmp_path, is_wrong):
    def branches(name, is_merged):
        (tmp_path / name).mkdir()
        net, ends = Net(tmp_path / name), []
        x = net.input(2, 4, 5, 7, value=array(2, 4, 5, 7))
        shared = net.op("Relu", x) if is_merged else None
        for branch in range(3):
            y = shared or net.op("Relu", x)
            for depth in range(4):
                kernel = array(4, 4, 1, 1, seed=4 * branch + depth)
                is_faulty = is_wrong and is_merged and (branch, depth) == (2, 1)
                y = net.op("Conv", y, kernel.swapaxes(0, 1) if is_faulty else kernel, name=f"{name}{branch}{depth}")
            ends.append(y)
        return net.save(net.op("Sum", *ends))

    report = Comparison(branches("source", False), branches("theirs", True)).compare()
    assert len(report.layers) == 14
    assert [(layer.source, layer.cause) for layer in report.faults] == [("source21", "kernel-transposed")] * is_wrong


@pytest.mark.parametrize("noise", ["RandomNormalLike(x)", "RandomNormal<shape = [2, 4]>()"])
def test_a_random_op_is_fed_from_the_reference_and_hides_no_fault(tmp_path, noise):
    text = "main (float[2,4] x) => (float[2,4] y) { n = %s  a = Add(x, n)  b = MatMul(a, w)  y = Sin(b) }"
    weights, renamed = array(4, 4), text.replace("n = ", "m = ").replace(", n)", ", m)")
    right = compare_texts(tmp_path, text % noise, renamed % noise, w=(weights, weights))
    assert (right.verdict, [layer.source for layer in right.layers if layer.status == "unchecked"]) == ("match", ["n"])
    wrong = compare_texts(tmp_path, text % noise, renamed % noise, w=(weights, weights.T))
    assert [(layer.source, layer.cause) for layer in wrong.faults] == [("b", "kernel-transposed")]
    uniform = noise.replace("Normal", "Uniform")
    assert compare_texts(tmp_path, text % noise, renamed % uniform, w=(weights, weights)).verdict == "mismatch"


def test_the_pair_of_a_random_op_can_be_broken(tmp_path):
    path = save_text(
        tmp_path / "m.onnx", "main (float[2,4] x) => (float[2,4] y) { n = RandomNormalLike(x)  y = Add(x, n) }"
    )
    comparison = Comparison(path, path)
    comparison.pin("n", None)
    assert "n" not in [layer.converted for layer in comparison.compare().layers]


def test_a_fault_after_the_sources_own_transpose_is_placed_at_its_layer(tmp_path):
    text = """main (float[2,7,4] x) => (float[2,4,7] y) {
        a = Sin(x)  t = Transpose<perm = [0, 2, 1]>(a)  c = Conv(t, w)  s = Sin(c)  y = Cos(s) }"""
    kernel = array(4, 4, 1)
    report = compare_texts(tmp_path, text, text, w=(kernel, kernel.swapaxes(0, 1)))
    assert [(layer.source, layer.cause) for layer in report.faults] == [("c", "kernel-transposed")]
