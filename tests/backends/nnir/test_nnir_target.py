import json
import re

import numpy as np
import pytest
from caffe_models import inputs, layer, write
from onnx_models import Net

from inspector import Conversion
from inspector.errors import InspectorError
from inspector.graph.onnx_ops import names


def floats(*numbers):
    return np.array(numbers, np.float32)


def scalar(number):
    return np.array(number, np.float32)


def converted(path, **recipe):
    conversion = Conversion(path, target="nnir")
    conversion.run_all(**recipe)
    assert [step.failure for step in conversion.steps if step.failure] == []
    return conversion


def exported(path):
    """The text of a graph that matches its source when it is read back."""
    report = converted(path).export(path.parent / "out")
    assert (report.verdict, report.faults) == ("match", [])
    assert not any("stride" in note for note in report.notes)
    return (path.parent / "out" / "graph.nnir").read_text()


def ops(text):
    return re.findall(r"^node\|(\w+)", text, re.M)


def pooled(op, **window):
    return lambda n, x: n.op(op, x, **{"kernel_shape": [3, 2], "strides": [2, 3]} | window)


def resized(*scales, **modes):
    return lambda n, x: n.op("Resize", x, "", floats(1, 1, *scales), **modes)


CASES = {
    "conv": lambda n, x: n.conv(x, 4, 6, group=2, pads=[2, 0, 1, 1], dilations=[1, 2]),
    "conv on a small map": lambda n, x: n.conv(x, 4, strides=[2, 4], pads=[1, 1, 1, 0]),
    "conv same": lambda n, x: n.conv(x, 4, strides=[4, 2], auto_pad="SAME_LOWER"),
    "conv 1-D": lambda n, x: n.op("Conv", n.op("Reshape", x, [2, 4, -1]), n.array(3, 4, 5), strides=[2], pads=[1, 2]),
    "deconv": lambda n, x: n.op("ConvTranspose", x, n.array(4, 3, 3, 2), n.array(3), strides=[2, 3], pads=[1, 0, 1, 0]),
    "deconv uneven": lambda n, x: n.op(
        "ConvTranspose", x, n.array(4, 3, 3, 2), group=2, strides=[2, 3], pads=[2, 0, 1, 0], output_padding=[0, 2]
    ),
    "deconv dilated": lambda n, x: n.op("ConvTranspose", x, n.array(4, 3, 3, 2), dilations=[2, 3]),
    "max pool": pooled("MaxPool", pads=[1, 1, 1, 1]),
    "max pool up": pooled("MaxPool", ceil_mode=1),
    "average": pooled("AveragePool", strides=[2, 4]),
    "average padded": pooled("AveragePool", pads=[1, 0, 2, 1]),
    "average counted": pooled("AveragePool", pads=[1, 1, 1, 1], count_include_pad=1),
    "average up": pooled("AveragePool", ceil_mode=1),
    **{
        op: lambda n, x, op=op: n.op(op, x)
        for op in sorted(
            names("Tanh HardSwish HardSigmoid Abs Neg Elu Softplus GlobalAveragePool GlobalMaxPool Softmax")
        )
    },
    "relu6": lambda n, x: n.op("Clip", n.op("Mul", x, scalar(5)), scalar(0), scalar(6)),
    "clip": lambda n, x: n.op("Clip", x, scalar(-0.5), scalar(0.7)),
    "clip of tiny values": lambda n, x: n.op("Clip", n.op("Mul", x, scalar(1e-12)), scalar(-1), scalar(6)),
    "prelu": lambda n, x: n.op("PRelu", x, n.array(4, 1, 1)),
    "fine slope": lambda n, x: n.op("LeakyRelu", n.op("Neg", n.op("Exp", x)), alpha=1e-7),
    "extremes": lambda n, x: n.op("Min", n.op("Max", scalar(-1e30), x, n.op("Sigmoid", x)), n.array(9)),
    "constant first": lambda n, x: n.op("Sub", n.array(6, 1), n.op("Div", x, n.array(4, 1, 1))),
    "gate": lambda n, x: n.op("Mul", n.op("GlobalAveragePool", x), x),
    "unit length": lambda n, x: n.op("Div", x, n.op("Sqrt", n.op("ReduceSum", n.op("Pow", x, scalar(2)), [1]))),
    "reduce": lambda n, x: n.op("Sub", n.op("ReduceMax", x, axes=[0, -1]), x),
    "mean": lambda n, x: n.op("Mean", x, n.op("Relu", x), n.op("Exp", x)),
    "gemm": lambda n, x: n.op("Gemm", n.op("Flatten", x), n.array(216, 5), n.array(5), alpha=0.5, beta=2.0),
    "gemm turned": lambda n, x: n.op("Gemm", n.op("Flatten", x), n.array(2, 5), n.array(216, 1), transA=1),
    "matmul": lambda n, x: n.op("MatMul", x, n.array(9, 5)),
    "norms": lambda n, x: n.op("LRN", n.batch_norm(x, epsilon=1e-7), size=3, alpha=0.3),
    "concat of 15": lambda n, x: n.op("Concat", *(n.op("Add", x, scalar(each)) for each in range(15)), axis=3),
    "split": lambda n, x: n.op("Sub", *n.op("Split", x, axis=1, outputs=2)),
    "split unevenly": lambda n, x: n.op("Split", x, [2, 7], axis=-1, outputs=2)[1],
    "slice": lambda n, x: n.op("Slice", x, [1, -4], [3, 99], [1, 3]),
    "slice backwards": lambda n, x: n.op("Slice", x, [-1], [-99], [2], [-2]),
    "gather": lambda n, x: n.op("Tile", n.op("Gather", x, [[3, -1], [0, 1]], axis=1), [1, 1, 2, 1, 1]),
    "pad": lambda n, x: n.op("Pad", x, [0, 0, 2, -1, 0, 0, 1, 3], scalar(1.5)),
    "pad channels": lambda n, x: n.op("Pad", x, [0, 2, 0, 0, 0, 1, 0, 1]),
    "pad mirrored": lambda n, x: n.op("Pad", x, [0, 0, 2, 0, 0, 0, 1, 3], mode="reflect"),
    "shuffle": lambda n, x: n.op("Transpose", n.op("Reshape", x, [2, 2, 2, 6, 9]), perm=[0, 2, 1, 3, 4]),
    "depth to space": lambda n, x: n.op("DepthToSpace", n.conv(x, 4, 8), blocksize=2),
    "pixel shuffle": lambda n, x: n.op("DepthToSpace", n.conv(x, 4, 8), blocksize=2, mode="CRD"),
    "space to depth": lambda n, x: n.op("SpaceToDepth", x, blocksize=3),
    "nearest": resized(3, 0.7),
    "bilinear": resized(2, 2, mode="linear"),
    "bicubic": resized(1.5, 2, mode="cubic"),
    "bicubic inside": resized(2, 0.7, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    "aligned": resized(0.5, 1.7, mode="linear", coordinate_transformation_mode="align_corners"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_op_matches_when_it_is_read_back(tmp_path, case):
    net = Net(tmp_path)
    exported(net.save(CASES[case](net, net.input(2, 4, 6, 9))))


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_windows_drawn_at_random_on_small_maps(tmp_path, op):
    net, draw = Net(tmp_path, 19), np.random.default_rng(1).integers
    x, outputs = net.input(1, 2, 7, 10), []
    for _ in range(40):
        kernel = draw(1, 5, 2).tolist()
        window = {"kernel_shape": kernel, "strides": draw(1, 5, 2).tolist(), "pads": draw(0, kernel * 2).tolist()}
        if op.endswith("Pool"):
            counted = {"count_include_pad": int(draw(2))} if op == "AveragePool" else {}
            outputs.append(net.op(op, x, ceil_mode=int(draw(2)), **window, **counted))
        else:
            outputs.append(net.op(op, x, net.array(2, 2, *kernel), dilations=draw(1, 3, 2).tolist(), **window))
    exported(net.save(*outputs))


@pytest.mark.parametrize("opset", [7, 9])
def test_old_opsets(tmp_path, opset):
    net = Net(tmp_path, opset)
    x = net.op("Pad", net.op("Clip", net.input(2, 4, 6, 9), min=0.0, max=1.0), pads=[0, 0, 1, 0, 0, 0, 2, 1])
    x = net.op("Upsample", x, scales=[1.0, 1.0, 2.0, 2.0]) if opset == 7 else net.op("Upsample", x, floats(1, 1, 2, 2))
    x = net.op("ConvTranspose", x, net.array(4, 2, 2, 3), pads=[1, 0, 0, 0])
    assert "upsample" in ops(exported(net.save(net.op("Softmax", x, axis=2))))


def test_the_text_avoids_the_traps(tmp_path):
    net = Net(tmp_path)
    x = net.conv(net.input(1, 3, 20, 30, name="int", declared=["n", 3, 20, 30]), strides=[1, 2], pads=[2, 1, 2, 1])
    x = net.op("Relu", x, name="a/B:0")
    x = net.op("Flatten", net.op("Sigmoid", net.batch_norm(x, epsilon=1e-7), name="A_b_0"), name="层")
    text = exported(net.save(net.op("MatMul", x, net.array(4 * 22 * 16, 5), name="../y")))
    assert "|kernel_shape=2,3;strides=2,1;pads=1,2,1,2;" in text
    assert "|epsilon=0.0000001\n" in text and "|transB=1;beta=0.0\n" in text
    assert "output|t_y;F032;1,5,1,1;NCHW\n" in text
    names = json.loads((tmp_path / "out" / "names.json").read_text("utf-8"))
    assert names["format"] == 1 and names["tensors"]["t_y"] == {"name": "../y", "shape": [1, 5]}
    ours = [names["tensors"][name]["name"] for name in ("t_int", "t_a_B_0", "t_A_b_0_2", "t_unnamed")]
    assert ours == ["int", "a/B:0", "A_b_0", "层"]


def test_a_stride_that_was_not_legalised_is_warned_of_and_found(tmp_path):
    net = Net(tmp_path)
    path = net.save(net.conv(net.input(1, 3, 6, 20), name="small", strides=[2, 2], pads=[1, 0, 1, 0]))
    report = converted(path, skip=["legalise"]).export(tmp_path / "out")
    assert "MIVisionX will derive a stride of 3×2 for small, not 2×2" in report.notes
    assert (report.verdict, [fault.node for fault in report.faults]) == ("mismatch", ["small"])


def test_every_refused_node_is_named_and_nothing_is_written(tmp_path):
    net = Net(tmp_path)
    x = net.op("Erf", net.input(1, 2, 5, 5), name="erf")
    x = net.op("MatMul", net.op("Div", x, net.op("Tanh", x), name="div"), x, name="product")
    conversion = converted(net.save(net.op("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2], name="pool")))
    assert [problem.node for problem in conversion.unsupported()] == ["erf", "div", "product", "pool"]
    with pytest.raises(InspectorError, match="Erf"):
        conversion.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("axis", range(4))
def test_a_concat_is_written_on_axis_1(tmp_path, axis):
    net = Net(tmp_path)
    x = net.input(2, 3, 4, 5)
    text = exported(net.save(net.op("Concat", x, net.op("Slice", net.op("Exp", x), [1], [9], [axis]), axis=axis)))
    assert re.findall(r"^node\|concat.*\|(.*)", text, re.M) == ["axis=1"]


@pytest.mark.parametrize(
    ("build", "lack"),
    [
        (CASES["slice"], "has no crop"),
        (CASES["split"], "has no slice"),
        (lambda n, x: n.op("Transpose", x, perm=[0, 2, 3, 1]), "permutes wrongly"),
        (lambda n, x: n.op("Transpose", x, perm=[0, 2, 1, 3]), "permutes wrongly"),
        (lambda n, x: n.op("Transpose", n.op("Reshape", x, [2, 6, 9, 4]), perm=[0, 2, 1, 3]), None),
        (lambda n, x: n.op("Transpose", n.op("GlobalMaxPool", x), perm=[0, 2, 3, 1]), None),
    ],
)
def test_what_hip_lacks_is_named_in_the_report(net, build, lack):
    notes = converted(net.save(build(net, net.input(2, 4, 6, 9)))).export(net.folder / "out", verify=False).notes
    assert [lack in note for note in notes if "HIP" in note] == ([True] if lack else [])


@pytest.mark.parametrize("clip", ["true", "false"])
def test_an_ssd_is_refused_at_its_last_layer_and_written_up_to_it(tmp_path, clip):
    head = "convolution_param { num_output: 12 kernel_size: 4 stride: 4 }"
    detection = "num_classes: 4 code_type: CENTER_SIZE keep_top_k: 9 nms_param { nms_threshold: 0.6 }"
    body = (
        inputs(x=(1, 3, 12, 20))
        + layer("Convolution", "x", "map", head)
        + layer("Crop", "x map", "part", "crop_param { offset: 1 offset: 2 }")
        + layer("PriorBox", "map x", "priors", f"prior_box_param {{ min_size: 6 aspect_ratio: 2 clip: {clip} }}")
        + layer("Permute", "map", "turned", "permute_param { order: [0, 2, 3, 1] }")
        + layer("Flatten", "turned", "flat")
    )
    last = layer("DetectionOutput", "flat flat priors", "found", f"detection_output_param {{ {detection} }}")
    conversion = converted(write(tmp_path, body + last, convolution=[(12, 3, 4, 4), (12,)]))
    assert [(each.op, "other boxes" in each.reason) for each in conversion.unsupported()] == [("DetectionOutput", True)]
    assert conversion.compare().faults == []
    written = ops(exported(write(tmp_path, body, convolution=[(12, 3, 4, 4), (12,)])))
    assert {"crop", "permute"} <= set(written) and "prior_box" not in written
