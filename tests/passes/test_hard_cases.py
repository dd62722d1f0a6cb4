"""Models whose stored shapes, subgraphs or dtypes can lead a rewrite astray on inputs that the check never saw."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import float_tensor
from oracle import assert_same, run_onnx

from inspector import Conversion


def assert_same_on(result, feeds):
    assert_same(run_onnx(result.path, feeds), run_onnx(result.conversion.work.file.path, feeds))


def branches(net, then, otherwise):
    return {"then_branch": net.subgraph(lambda: [then()]), "else_branch": net.subgraph(lambda: [otherwise()])}


def test_what_a_loop_carries_may_grow(net):
    count, going, again = (helper.make_tensor_value_info(n, t, []) for n, t in (("i", 7), ("going", 9), ("again", 9)))

    def body():
        net.op("Identity", "going", name="again")
        return [again, net.op("Concat", "state", net.op("Cast", net.op("Shape", "state"), to=1), axis=0)]

    graph = net.subgraph(body, [count, going, float_tensor("state", [2])])
    result = net.convert(net.op("Loop", net.input(name="n", value=np.array(1)), True, net.input(2), body=graph))
    assert_same_on(result, net.feeds | {"n": np.array(3)})


def test_a_stored_rank_that_holds_for_some_inputs_only(net):
    y = net.op("Size", net.op("Shape", net.op("Squeeze", net.input(1, 4, declared=["n", 4]), name="squeezed")))
    model = onnx.load(path := net.save(y))
    model.graph.value_info.append(float_tensor("squeezed", [4]))
    onnx.save(model, path)
    conversion = Conversion(path)
    conversion.run_all()
    assert_same_on(net.check(conversion), {"x": net.array(3, 4)})


@pytest.mark.parametrize(
    "op",
    [
        lambda net, x: net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        lambda net, x: net.op("Resize", net.op("Tile", x, [1, 1, 2, 2]), "", np.array([1, 1, 0.7, 0.9], "f")),
        lambda net, x: net.op(
            "ConvTranspose", x, net.array(2, 2, 3, 3), strides=[2, 2], output_padding=[1, 1], auto_pad="SAME_UPPER"
        ),
    ],
)
def test_sizes_on_which_onnx_and_the_runtime_disagree_are_not_baked_in(net, op):
    assert net.convert(net.op("Shape", op(net, net.input(1, 2, 5, 5)))).ops


def test_reshapes_of_a_search_result_still_work_when_nothing_is_found(net):
    found = net.op("Transpose", net.op("NonZero", net.op("Relu", x := net.input(3, 4, declared=[3, "n"]))))
    y = net.op("Mul", net.op("Cast", net.op("Slice", found, [0], [1], [1]), to=1), net.op("Slice", x, [0], [1], [0]))
    result = net.convert(net.op("Squeeze", net.op("Unsqueeze", net.op("Unsqueeze", y, [2]), [3]), [3]))
    assert_same_on(result, {"x": -np.ones((3, 5), "f")})


def test_a_slice_with_int32_indices_changes_layout(net):
    y = net.op("Slice", net.op("Transpose", net.input(2, 3, 4), perm=[2, 0, 1]), *np.array([[1], [3], [0]], np.int32))
    assert net.convert(net.op("Transpose", y, perm=[1, 2, 0])).ops == {"Slice": 1}


def test_sites_inside_a_branch_that_is_dropped(net):
    x = net.input(2, 3)
    both = branches(net, lambda: net.op("Exp", net.op("Identity", x)), lambda: net.op("Neg", net.op("Identity", x)))
    assert net.convert(net.op("If", False, **both)).ops == {"Neg": 1}


def test_a_dead_if_and_what_it_captures_are_one_site(net):
    x = net.input(2, 3)
    captured = net.op("Exp", x)
    net.op("If", net.input(name="c", value=np.array(True)), **branches(net, *[lambda: net.op("Neg", captured)] * 2))
    assert [len(site.nodes) for site in Conversion(net.save(net.op("Abs", x))).preview().sites] == [2]


def test_string_constants_fold(net):
    words = net.op("Concat", np.array(["a", "ü"], object), np.array(["c"], object), axis=0)
    assert net.convert(net.op("Gather", words, net.input(2, value=np.array([1, 2])))).ops == {"Gather": 1}


def test_a_random_op_in_a_branch_does_not_wave_the_branch_through(net):
    x = net.input(2, 3)
    both = branches(net, lambda: net.op("Exp", x), lambda: net.op("RandomNormalLike", x))
    conversion = Conversion(net.save(net.op("Relu", net.op("If", True, name="if", **both))))
    assert conversion.compare().notes == ("if holds a random op, so nothing inside it could be checked",)
    conversion.run_all()
    assert [layer.status for layer in conversion.compare().layers] == ["ok", "ok"]


def test_a_few_flipped_pixels_of_an_integer_output_are_inherited(net):
    y = net.op("Mul", net.batch_norm(net.conv(net.input(1, 3, 300, 400))), np.float32(20))
    conversion = Conversion(net.save(net.op("Cast", y, to=onnx.TensorProto.INT32)))
    conversion.run_all()
    report = conversion.compare()
    assert (report.verdict, report.layers[-1].status) == ("match", "inherited")


def test_an_input_that_is_also_an_output(net):
    inner = net.op("Exp", net.input(2, 3), name="inner")
    assert Conversion(net.save(inner, net.op("Neg", inner)), inputs={"inner": None}).compare().verdict == "match"


def test_an_uneven_split_moves_to_an_older_opset(net):
    net.opset = 18
    conversion = Conversion(net.save(*net.op("Split", net.input(4, declared=["n"]), num_outputs=2, outputs=2)))
    assert_same_on(net.check(conversion, opset=13), {"x": net.array(3)})
