"""Caffe's files as users have them."""

import json

import numpy as np
import onnx
import pytest
from caffe_models import STATISTICS, caffemodel, inputs, layer, write, write_block
from oracle import run_onnx
from window_user import user_fixture  # noqa: F401

from inspector import Comparison, Conversion, InspectorError
from inspector.backends.caffe.format.schema import MESSAGES
from inspector.conversion.exports import foreseen_problems
from inspector.progress import Progress

CONV = layer("Convolution", "x", "y", "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }", "conv")
KERNEL = np.array([[1.0, 2, 3], [-1, 0, 4]]).reshape(2, 3, 1, 1)
IMAGE = np.random.default_rng(0).normal(size=(1, 3, 4, 5)).astype("f")
CONVOLVED = np.einsum("oc,nchw->nohw", KERNEL[..., 0, 0], IMAGE)


def result_of(cli, path, *options):
    code, said = cli("convert", path, path.parent / "out.onnx", *options)
    assert code == 0, said
    return run_onnx(path.parent / "out.onnx", {"x": IMAGE})


@pytest.mark.parametrize(
    "declaration",
    [
        inputs(x=(1, 3, 4, 5)),
        'input: "x" input_shape { dim: 1 dim: 3 dim: 4 dim: 5 }',
        "input: 'x' input_dim: 1 input_dim: 3 input_dim: 4 input_dim: 5 ",
        layer("MemoryData", "", "x label", "memory_data_param { batch_size: 1 channels: 3 height: 4 width: 5 }"),
        layer("Data", "", "x label", 'include { phase: TRAIN } data_param { source: "db" backend: LMDB }'),
    ],
)
def test_every_way_of_declaring_an_input(cli, tmp_path, declaration):
    got = result_of(cli, write(tmp_path, declaration + CONV, conv=[KERNEL]))
    np.testing.assert_allclose(got["y"], CONVOLVED, atol=1e-5)


def test_phases_and_training_heads(cli, tmp_path):
    text = (
        inputs(x=(1, 3, 4, 5), label=(1,))
        + CONV
        + layer("Power", "y", "y", "power_param { scale: 9 } include { phase: TRAIN }", "gain")
        + layer("Power", "y", "y", "power_param { scale: 2 } exclude { phase: TRAIN }", "gain")
        + layer("Power", "y", "y", "power_param { scale: 7 } include { stage: 'val' } include { min_level: 1 }")
        + layer("Accuracy", "y label")
        + layer("SoftmaxWithLoss", "y label", "loss")
    )
    got = result_of(cli, write(tmp_path, text, conv=[KERNEL]))
    assert list(got) == ["loss"]
    np.testing.assert_allclose(got["loss"], np.exp(2 * CONVOLVED) / np.exp(2 * CONVOLVED).sum(1), atol=1e-5)


def test_the_stages_of_the_nets_own_state(cli, tmp_path):
    text = (
        f"state {{ stage: 'deploy' }} {inputs(x=(1, 3, 4, 5))}"
        + layer("Power", "x", "x", "power_param { scale: 2 } include { stage: 'deploy' }")
        + layer("Power", "x", "x", "power_param { scale: 7 } include { not_stage: 'deploy' }")
        + CONV
    )
    np.testing.assert_allclose(result_of(cli, write(tmp_path, text, conv=[KERNEL]))["y"], 2 * CONVOLVED, atol=1e-5)


def test_a_caffemodel_keeps_the_layers_of_the_stage_that_it_was_saved_in(cli, tmp_path):
    net = MESSAGES["Net"](input=["x"], input_dim=[1, 3, 4, 5])
    net.layer.add(name="abs", type="AbsVal", bottom=["x"], top=["y"])
    net.layer.add(name="tanh", type="TanH", bottom=["y"], top=["y"]).include.add(stage=["deploy"])
    (tmp_path / "net.caffemodel").write_bytes(net.SerializeToString())
    np.testing.assert_allclose(result_of(cli, tmp_path / "net.caffemodel")["y"], np.tanh(np.abs(IMAGE)), atol=1e-5)


def test_a_batch_norm_whose_own_phase_is_train_uses_the_batch(cli, tmp_path):
    text = inputs(x=(1, 3, 4, 5)) + layer("BatchNorm", "x", "y", "phase: TRAIN", "bn")
    got = result_of(cli, write(tmp_path, text, bn=[np.ones(3), np.ones(3), np.ones(1)]))["y"]
    np.testing.assert_allclose([got.mean((0, 2, 3)), got.std((0, 2, 3))], [[0] * 3, [1] * 3], atol=1e-4)


@pytest.mark.parametrize(
    ("heads", "outputs"),
    [
        (layer("EuclideanLoss", "label y"), ["y"]),
        (layer("Split", "label", "a b") + layer("EuclideanLoss", "a y") + layer("Accuracy", "y b"), ["y"]),
        (layer("HDF5Output", "y label").replace('top: "hdf5output"', ""), ["y"]),
        (layer("SoftmaxWithLoss", "y label", "loss") + layer("Power", "loss"), ["loss"]),
        (layer("SoftmaxWithLoss", "y label", "loss prob") + layer("Power", "loss"), ["prob"]),
    ],
)
def test_a_head_leaves_the_prediction_as_the_output(cli, tmp_path, heads, outputs):
    text = inputs(x=(1, 3, 4, 5), label=(1,)) + CONV + heads
    assert list(result_of(cli, write(tmp_path, text, conv=[KERNEL]))) == outputs


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (layer("Dropout", settings="phase: TRAIN"), "at random"),
        (layer("Dropout", settings="dropout_param { sample_weights_test: true }"), "sample_weights_test"),
        (layer("Deconvolution", settings="convolution_param { num_output: 3 kernel_size: 2 hole: 2 }"), "hole"),
        (layer("Normalize", settings="normalize_param { across_spatial: false }"), "normalize_param"),
        (layer("ReLU6", settings="relu6_param { negative_slope: 0.1 }"), "relu6_param"),
        (layer("Split", "x", "a b") + layer("ReLU", "a", "a") + layer("Eltwise", "a b"), "changes b too"),
        (layer("Flatten") + layer("ReLU", "flatten", "flatten") + layer("TanH"), "changes x too"),
        (layer("Flatten") + layer("ReLU", "flatten", "flatten"), None),
        (layer("Flatten") + layer("ReLU", "x", "x") + layer("TanH", "flatten"), None),
        (
            layer("Split", "x", "a b") + layer("ReLU", "a", "x") + layer("TanH", "x", "x") + layer("Eltwise", "x b"),
            None,
        ),
        (layer("ReLU", settings="convolution_param { num_output: 3 }"), None),
    ],
)
def test_a_layer_that_caffe_would_run_otherwise_is_unsupported(tmp_path, text, reason):
    problems = foreseen_problems(Conversion(write(tmp_path, inputs(x=(1, 3, 4, 5)) + text)).work, Progress())
    assert [reason in problem.reason for problem in problems] == ([True] if reason else [])


@pytest.mark.parametrize(
    ("kind", "block", "is_known"),
    [("Dropout", b"\xe2\x06\x02\x10\x00", False), ("ReLU", b"\xda\x07\x02\x10\x09", True)],
    ids=["a fork's scale_train", "a fork's engine"],
)
def test_a_parameter_that_a_caffemodel_only_numbers(tmp_path, kind, block, is_known):
    net = MESSAGES["Net"](input=["x"], input_dim=[1, 3, 4, 5])
    net.layer.add(name="only", type=kind, bottom=["x"], top=["y"]).MergeFromString(block)
    (tmp_path / "net.caffemodel").write_bytes(net.SerializeToString())
    assert bool(foreseen_problems(Conversion(tmp_path / "net.caffemodel").work, Progress())) != is_known


def test_relu_for_relu6_in_another_tools_model_is_no_match(cli, tmp_path):
    result_of(
        cli,
        write(
            tmp_path,
            inputs(x=(1, 3, 4, 5))
            + layer("Sigmoid")
            + layer("Power", "sigmoid", "y", "power_param { shift: -0.5 }")
            + layer("ReLU", "y", "y"),
        ),
    )
    source = tmp_path / "net.prototxt"
    assert Comparison(source, tmp_path / "out.onnx").compare().verdict == "match"
    source.write_text(source.read_text().replace("ReLU", "ReLU6"))
    assert Comparison(source, tmp_path / "out.onnx").compare().verdict == "incomplete"


@pytest.mark.parametrize(("storage", "dtype"), [("FLOAT16", "<f2"), ("FLOAT", "<f4")])
def test_weights_stored_as_raw_bytes(cli, tmp_path, storage, dtype):
    path, net = write(tmp_path, inputs(x=(1, 3, 4, 5)) + CONV), MESSAGES["Net"]()
    blob = net.layer.add(name="conv").blobs.add(raw_data_type=storage, raw_data=KERNEL.astype(dtype).tobytes())
    blob.shape.dim.extend(KERNEL.shape)
    path.with_suffix(".caffemodel").write_bytes(net.SerializeToString())
    np.testing.assert_allclose(result_of(cli, path)["y"], CONVOLVED, atol=1e-5)


def test_a_saturated_softmax_does_not_hide_another_tools_wrong_weights(cli, tmp_path):
    dense = layer("InnerProduct", "x", "fc", "inner_product_param { num_output: 3 bias_term: false }", "fc")
    text = inputs(x=(1, 3, 4, 5)) + layer("AbsVal", "x", "x") + dense + layer("Softmax", "fc")
    weights = np.arange(3.0)[:, None] * np.ones(60)
    result_of(cli, write(tmp_path, text, fc=[weights * 1.01]))
    report = Comparison(write(tmp_path, text, fc=[weights]), tmp_path / "out.onnx").compare()
    assert [each.source for each in report.faults] == ["fc"]


def test_a_v1_caffemodel_alone(cli, tmp_path):
    net = MESSAGES["Net"](input=["x"], input_dim=[1, 3, 4, 5])
    stored = net.layers.add(name="conv", type=4, bottom=["x"], top=["y"])
    stored.blobs.add(num=2, channels=3, height=1, width=1, data=KERNEL.ravel().tolist())
    parameters = MESSAGES["convolution_param"](num_output=2, kernel_size=[1], bias_term=False).SerializeToString()
    stored.MergeFromString(bytes([10 << 3 | 2, len(parameters)]) + parameters)
    net.layers.add(name="relu", type=18, bottom=["y"], top=["y"])
    (tmp_path / "old.CaffeModel").write_bytes(net.SerializeToString())
    np.testing.assert_allclose(result_of(cli, tmp_path / "old.CaffeModel")["y"], CONVOLVED.clip(0), atol=1e-5)


def test_an_unknown_v1_type_does_not_stop_the_file_from_opening(tmp_path):
    text = 'input: "x" layers { name: "odd" type: BN bottom: "x" top: "y" } layers { type: RELU bottom: "y" top: "y" }'
    assert [problem.op for problem in foreseen_problems(Conversion(write(tmp_path, text)).work, Progress())] == ["BN"]


def test_a_fork_layer_without_its_parameters_is_not_given_defaults(tmp_path):
    net = MESSAGES["Net"](input=["x"], input_dim=[1, 3, 4, 5])
    net.layer.add(name="turn", type="Permute", bottom=["x"], top=["y"])
    (tmp_path / "net.caffemodel").write_bytes(net.SerializeToString())
    assert (
        "open the .prototxt instead"
        in foreseen_problems(Conversion(tmp_path / "net.caffemodel").work, Progress())[0].reason
    )


def test_text_as_an_editor_saves_it(cli, tmp_path):
    folder = tmp_path / "мой net"
    folder.mkdir()
    path = write(folder, "", conv=[KERNEL]).rename(folder / "NET.PROTOTXT")
    path.write_bytes(f"\ufeff# é\n{inputs(x=(1, 3, 4, 5))}{CONV} # done".replace("\n", "\r\n").encode())
    np.testing.assert_allclose(result_of(cli, path)["y"], CONVOLVED, atol=1e-5)


def test_a_forks_fields_are_ignored_aloud(cli, tmp_path):
    text = inputs(x=(1, 3, 4, 5)) + CONV.replace("num_output", "cudnn_tune: FAST num_output")
    result_of(cli, write(tmp_path, text, conv=[KERNEL]), "--report", tmp_path / "report.json")
    assert "cudnn_tune in conv" in json.loads((tmp_path / "report.json").read_text())["notes"][0]


def test_unknown_layers_keep_their_attributes_and_the_rest_converts(cli, tmp_path):
    text = (
        inputs(x=(1, 3, 4, 5))
        + 'layer { name: "odd" type: "BN" bottom: "x" top: "x" bn_param { mode: INFER size: [1, 2.5] } }'
        + layer("PReLU", "x", "x")
        + CONV
    )
    path = write(tmp_path, text, conv=[KERNEL], prelu=[(3,)])
    code, said = cli("convert", path, tmp_path / "out.onnx", "--keep-unsupported")
    assert code == 1 and "Unsupported: 1 node\n  BN" in said
    odd, *others = onnx.load(tmp_path / "out.onnx").graph.node
    assert {each.name: onnx.helper.get_attribute_value(each) for each in odd.attribute} == {
        "bn_param.mode": b"INFER",
        "bn_param.size": [1, 2.5],
    }
    assert (odd.domain, [node.op_type for node in others[-2:]]) == ("caffe", ["PRelu", "Conv"])


def test_without_weights_a_net_can_only_be_looked_at(cli, tmp_path):
    path = write_block(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    weights = path.with_suffix(".caffemodel").rename(tmp_path / "elsewhere" / "trained.caffemodel")
    code, said = cli("info", path)
    assert code == 0 and "y  float32  2×4×5×9" in said
    code, said = cli("convert", path, tmp_path / "out.onnx")
    assert code == 2 and "net.caffemodel is missing" in said and not (tmp_path / "out.onnx").exists()
    assert cli("convert", path, tmp_path / "out.onnx", "--weights", weights)[0] == 0
    assert "overwrite" in cli("convert", path, weights, "--weights", weights)[1]
    weights.rename(tmp_path / "trained.caffemodel")
    assert "weights are from trained.caffemodel" in cli("convert", path, tmp_path / "out.onnx")[1]


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        (
            CONV,
            {"conv": [(2, 4, 1, 1)]},
            "does not fit the layer conv: conv/weights is 2×4×1×1, and the network needs 2×3",
        ),
        (CONV, {"other": [KERNEL]}, "does not fit the layer conv: it needs 1 blob"),
        (CONV + CONV.replace('"y"', '"z"'), {"conv": [KERNEL]}, "several layers with weights are named conv"),
        (CONV + layer("Silence", "y"), {"conv": [KERNEL]}, "it has no outputs"),
        (CONV[:-4], {}, "cut short"),
        (CONV.replace('"x"', '"z"'), {}, "conv reads z, which no earlier layer writes"),
        (CONV.replace("2", "'two'"), {}, "in the layer conv, num_output cannot be 'two'"),
        (CONV.replace("layer", "layers"), {}, "both `layer` and `layers`"),
        ("a {" * 99, {}, "nest more than"),
        ("<html>", {}, "not a Caffe network in text form, at line 2"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, text, weights, message):
    with pytest.raises(InspectorError, match=message):
        Conversion(write(tmp_path, inputs(x=(1, 3, 4, 5)) + text, **weights))


def test_a_truncated_caffemodel_is_named(tmp_path):
    path = write_block(tmp_path)
    path.with_suffix(".caffemodel").write_bytes(caffemodel({"conv": [KERNEL]}).SerializeToString()[:-9])
    with pytest.raises(InspectorError, match=r"net\.caffemodel cannot be read: .* cut short"):
        Conversion(path)


def test_an_inner_blob_can_be_the_start_and_the_end(tmp_path):
    conversion = Conversion(write_block(tmp_path), inputs={"y@conv": None}, outputs=["y@scale"])
    conversion.run_all()
    assert (conversion.current.node_count, conversion.compare().verdict) == (1, "match")


def test_a_lost_activation_in_another_tools_conversion_is_explained(tmp_path):
    path = write_block(tmp_path)
    last = layer("Convolution", "y", None, "convolution_param { num_output: 2 kernel_size: 2 }", "last")
    write(
        tmp_path,
        path.read_text() + last,
        conv=[(4, 3, 3, 2), (4,)],
        bn=STATISTICS,
        scale=[(4,), (4,)],
        last=[(2, 4, 2, 2), (2,)],
    )
    conversion = Conversion(path)
    conversion.run_all()
    conversion.edit("bypass", {"node": "relu"})
    conversion.export(tmp_path / "theirs.onnx", verify=False)
    assert [fault.cause for fault in Comparison(path, tmp_path / "theirs.onnx").compare().faults] == ["activation"]


def test_the_window_asks_for_missing_weights_and_then_folds(user, tmp_path):
    path, window = write_block(tmp_path), user.window
    weights = path.with_suffix(".caffemodel").rename(tmp_path / "weights.bin")
    user.do("open", path)
    assert "net.caffemodel is missing" in window.graph_area.notice.text.text()
    assert not any(window.commands[name].isEnabled() for name in ("preview", "compare", "export_model"))
    user.do("weights", weights)
    assert not window.graph_area.notice.isVisible()
    user.go_to_pass("fold-batch-norm")
    assert window.fold_panel.verdict.text().startswith("✓ Same output")
