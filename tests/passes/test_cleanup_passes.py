"""prune, fold-constants and simplify."""

import numpy as np
import onnx
from onnx import helper
from onnx_models import float_tensor
from oracle import assert_same, run_onnx


def test_prune_keeps_the_names_of_outputs(net):
    x = net.input(2, 3)
    y = net.op("Dropout", net.op("Identity", net.op("Relu", x)))
    net.op("Exp", net.op("Abs", y))
    outputs = net.op("Identity", y, name="a"), net.op("Identity", y, name="b"), net.op("Identity", x, name="c")
    assert net.convert(*outputs).ops == {"Relu": 1, "Identity": 2}


def test_dropout_whose_mask_is_read_stays(net):
    assert net.convert(*net.op("Dropout", net.input(2, 3), outputs=2)).refusals("prune") == "its mask is read"


def test_functions_are_inlined_with_their_attributes(net):
    body = helper.make_node("LeakyRelu", ["a"], ["b"])
    body.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT, ref_attr_name="slope"))
    imports = [helper.make_opsetid("", net.opset)]
    net.functions.append(helper.make_function("local", "Leak", ["a"], ["b"], [body], imports, ["slope"]))
    y = net.op("Leak", net.op("Leak", net.input(4, 5), slope=0.3, domain="local"), slope=0.6, domain="local")
    result = net.convert(y)
    assert (result.ops, len(onnx.load(result.path).functions)) == ({"LeakyRelu": 2}, 0)


def test_an_if_on_a_static_shape_leaves_the_branch_taken(net):
    x = net.input(2, 3)
    condition = net.op("Equal", net.op("Gather", net.op("Shape", x), 1), 3)
    then, otherwise = (net.subgraph(lambda op=op: [net.op(op, x)]) for op in ("Exp", "Neg"))
    assert net.convert(net.op("If", condition, then_branch=then, else_branch=otherwise)).ops == {"Exp": 1}


def test_passes_work_inside_a_loop_and_respect_what_it_captures(net):
    outer = net.conv(net.input(1, 3, 6, 8), name="outer")
    count, going = (helper.make_tensor_value_info(n, t, []) for n, t in (("count", 7), ("going", 9)))
    again = helper.make_tensor_value_info("again", 9, [])

    def body():
        net.op("Identity", "going", name="again")
        return [again, net.op("Add", net.batch_norm(net.conv("state", 4, pads=[1, 0, 1, 1])), outer)]

    graph = net.subgraph(body, [count, going, float_tensor("state", [1, 4, 4, 7])])
    result = net.convert(net.op("Loop", 2, True, net.batch_norm(outer), body=graph, name="loop"))
    (loop,) = [node for node in onnx.load(result.path).graph.node if node.op_type == "Loop"]
    assert "BatchNormalization" not in [node.op_type for node in loop.attribute[0].g.node]
    assert "outer has a second reader" in result.refusals("fold-batch-norm")


def test_folding_does_not_swell_the_file(net):
    large = net.op("Mul", net.op("Expand", net.array(1, 300), [400, 300]), np.float32(2))
    small = net.op("ReduceMax", net.op("Tile", net.array(1, 300), [50, 1]), axes=[0])
    result = net.convert(net.op("Add", net.op("Add", net.input(400, 300), large), small))
    assert result.ops == {"Expand": 1, "Mul": 1, "Add": 2}
    assert result.path.stat().st_size < 8000


def test_a_shared_weight_is_not_stored_twice(net):
    table = net.weight(net.array(200, 30))
    y = net.op("MatMul", net.op("MatMul", net.input(2, 200), table), net.op("Transpose", table))
    assert "would add" in net.convert(y).refusals("fold-constants")


def test_shape_arithmetic_folds_and_dynamic_sizes_stay_dynamic(net):
    x = net.input(2, 3, 4, 5, declared=["n", 3, "h", 5])
    target = net.op("Concat", net.op("Gather", net.op("Shape", x), [0]), [-1, 5], axis=0)
    result = net.convert(net.op("Reshape", x, target))
    other = {"x": net.array(4, 3, 7, 5)}
    assert result.ops == {"Reshape": 1}
    assert_same(run_onnx(result.path, other), run_onnx(result.conversion.work.file.path, other))
    assert [d.dim_param for d in onnx.load(result.path).graph.input[0].type.tensor_type.shape.dim] == ["n", "", "h", ""]


def test_dimensions_that_share_a_name_are_not_assumed_equal(net):
    x = net.input(4, 6, declared=["size", "size"])
    assert "Reshape" in net.convert(net.op("Reshape", x, net.op("Gather", net.op("Shape", x), [1, 0]))).ops


def test_simplify_shortens_reshapes_and_drops_no_ops(net):
    y = net.op("Cast", net.op("Mul", net.input(2, 3, 4), np.float32(1)), to=1)
    y = net.op("Reshape", net.op("Softmax", net.op("Reshape", y, [6, 4])), [2, 3, 4])
    y = net.op("Unsqueeze", net.op("Flatten", net.op("Exp", y)), [0])
    assert net.convert(y).ops == {"Softmax": 1, "Exp": 1, "Reshape": 1}


def test_softmax_over_another_width_keeps_its_reshapes(net):
    y = net.op("Reshape", net.op("Softmax", net.op("Reshape", net.input(2, 3, 4), [4, 6])), [2, 3, 4])
    assert net.convert(y).ops["Reshape"] == 2


def test_multiplying_by_ones_that_broadcast_is_no_no_op(net):
    assert net.convert(net.op("Abs", net.op("Mul", net.input(1, 3), np.ones((2, 3), "f")))).ops["Mul"] == 1


def test_repeated_work_is_shared_but_random_draws_are_not(net):
    x = net.input(2, 3)
    twice = [net.op("Exp", net.op("Mul", x, np.float32(2))) for _ in range(2)]
    draws = [net.op("RandomUniformLike", x, seed=1.0) for _ in range(2)]
    assert net.convert(net.op("Sum", *twice, *draws)).ops == {"Mul": 1, "Exp": 1, "RandomUniformLike": 2, "Sum": 1}
