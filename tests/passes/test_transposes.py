import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import Net

from inspector import Conversion


def channels_last_conv(net, x, inward=4):
    y = net.conv(net.op("Transpose", x, perm=[0, 3, 1, 2]), inward, pads=[1, 0, 1, 1])
    return net.op("Transpose", y, perm=[0, 2, 3, 1])


BETWEEN = {
    "unary": lambda net, y: net.op("Relu", y),
    "per-channel constant": lambda net, y: net.op("PRelu", y, net.array(4)),
    "per-row constant": lambda net, y: net.op("Add", y, net.array(6, 1, 1)),
    "residual": lambda net, y: net.op("Add", y, channels_last_conv(net, y)),
    "squeeze and excite": lambda net, y: net.op("Mul", y, net.op("ReduceMean", y, axes=[1, 2])),
    "split and concat": lambda net, y: net.op("Concat", *net.op("Split", y, [1, 3], axis=-1, outputs=2)[::-1], axis=3),
    "pad": lambda net, y: net.op("Pad", y, [0, 1, 2, 0, 0, 0, 3, 0], mode="reflect"),
    "slice": lambda net, y: net.op("Slice", y, [0, 1, 2], [9, 5, 7]),
    "softmax": lambda net, y: net.op("Softmax", y),
    "tile": lambda net, y: net.op("Tile", y, [1, 2, 3, 1]),
    "gather": lambda net, y: net.op("Gather", y, [2, 0, 1], axis=2),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_only_the_outer_two_remain(net, between):
    y = BETWEEN[between](net, channels_last_conv(net, net.input(2, 6, 7, 3), 3))
    assert net.convert(channels_last_conv(net, y)).ops["Transpose"] == 2


@pytest.mark.parametrize(
    "tail",
    [
        lambda net, y: net.op("MatMul", net.op("Flatten", y), net.array(168, 5)),
        lambda net, y: net.op("Gemm", net.op("Reshape", y, [-1, 168]), net.array(5, 168), transB=1),
        lambda net, y: net.op("ReduceMean", y, axes=[1, 2], keepdims=0),
        lambda net, y: net.op("ArgMax", y, axis=3, keepdims=0),
    ],
)
def test_the_last_transpose_sinks(net, tail):
    y = net.op("Relu", channels_last_conv(net, net.input(2, 6, 7, 3), 3))
    assert net.convert(tail(net, y)).ops["Transpose"] == 1


def test_a_flatten_that_is_an_output_keeps_its_order(net):
    flat = net.op("Flatten", channels_last_conv(net, net.input(2, 6, 7, 3), 3))
    assert net.convert(flat, net.op("MatMul", flat, net.array(168, 5))).ops["Transpose"] == 2


def test_only_part_of_a_region_flips_when_that_is_cheaper(net):
    y = net.op("Add", channels_last_conv(net, net.input(2, 6, 7, 3), 3), net.array(4))
    assert net.convert(net.op("Relu", y), net.op("Exp", y)).ops == {"Transpose": 2, "Conv": 1, "Relu": 1, "Exp": 1}


def test_the_old_softmax_that_flattens_does_not_move(net):
    net.opset = 11
    y = net.op("Softmax", channels_last_conv(net, net.input(2, 6, 7, 3), 3), axis=2)
    assert net.convert(channels_last_conv(net, y)).ops["Transpose"] == 4


@given(st.randoms(use_true_random=False))
def test_any_subset_of_sites_keeps_a_random_graph_right(tmp_path_factory, random):
    net = Net(tmp_path_factory.mktemp("random"))
    tensors = [net.input(3, 3, 3, 3)]  # equal sides, so that a wrong axis gives wrong numbers and not an error
    makers = [
        lambda a, b: net.op("Transpose", a, perm=random.sample(range(4), 4)),
        lambda a, b: net.op("Transpose", a, perm=random.choice([[0, 3, 1, 2], [0, 2, 3, 1]])),
        lambda a, b: net.conv(a, 3, 3, pads=[1, 0, 1, 1], group=random.choice([1, 3])),
        lambda a, b: net.batch_norm(a, 3),
        lambda a, b: net.op("Tanh", a),
        lambda a, b: net.op("Identity", a),
        lambda a, b: net.op("Add", a, b),
        lambda a, b: net.op(random.choice(["Mul", "Add"]), a, net.array(3, *[1] * random.randrange(4))),
        lambda a, b: net.op("Softmax", a, axis=random.randrange(-4, 4)),
        lambda a, b: net.op("Add", b, net.op("ReduceMax", a, axes=[random.randrange(4)], keepdims=random.randrange(2))),
    ]
    for _ in range(random.randrange(4, 18)):
        tensors.append(random.choice(makers)(random.choice(tensors[-2:]), random.choice(tensors)))
    conversion = Conversion(net.save(*dict.fromkeys([tensors[-1], random.choice(tensors[1:])])))
    while conversion.next_pass:
        conversion.apply([site.id for site in conversion.preview().sites if random.random() < 0.25])
    net.check(conversion, 1e-4)
    assert conversion.compare().verdict == "match"
    while conversion.undo():
        continue
    net.check(conversion, 0)
