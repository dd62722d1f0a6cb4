import numpy as np
import pytest

SPATIAL = [0, 0, 1, 2, 0, 0, 2, 0]


def test_zero_pad_joins_the_convolutions_own_padding(net):
    assert net.convert(net.conv(net.op("Pad", net.input(1, 3, 6, 8), SPATIAL), pads=[1, 0, 0, 1])).ops == {"Conv": 1}


@pytest.mark.parametrize(
    ("arguments", "pad", "conv", "reason"),
    [
        ([[0, 0, -1, 0, 0, 0, 1, 0]], {}, {}, "negative"),
        ([SPATIAL, np.float32(0.5)], {}, {}, "pads with 0.5"),
        ([SPATIAL], {"mode": "reflect"}, {}, "reflect"),
        ([[1, 0, 0, 0, 0, 0, 0, 0]], {}, {}, "batch or the channels"),
        ([SPATIAL], {}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}, "its own padding"),
    ],
)
def test_pads_that_a_convolution_cannot_take(net, arguments, pad, conv, reason):
    result = net.convert(net.conv(net.op("Pad", net.input(1, 3, 6, 8), *arguments, **pad), **conv))
    assert result.ops["Pad"] == 1
    assert reason in result.refusals("fuse-padding")


@pytest.mark.parametrize(
    ("before", "fill", "fuses"), [("Neg", 0, False), ("Relu", 0, True), ("Neg", -np.inf, True), ("Relu", 1, False)]
)
def test_max_pool_takes_a_pad_only_if_it_can_never_win(net, before, fill, fuses):
    padded = net.op("Pad", net.op(before, net.input(1, 3, 6, 8)), SPATIAL, np.float32(fill))
    assert net.convert(net.op("MaxPool", padded, kernel_shape=[3, 3])).ops["Pad"] == (not fuses)


@pytest.mark.parametrize(
    ("pool", "fuses"),
    [
        ({}, True),
        ({"pads": [1, 0, 0, 1]}, False),
        ({"pads": [1, 0, 0, 1], "count_include_pad": 1}, True),
        ({"ceil_mode": 1, "strides": [2, 2]}, False),
        ({"kernel_shape": [2, 2]}, False),
    ],
)
def test_average_pool_takes_a_pad_only_if_the_zeros_still_count(net, pool, fuses):
    y = net.op("AveragePool", net.op("Pad", net.input(1, 3, 6, 8), SPATIAL), **({"kernel_shape": [3, 3]} | pool))
    assert net.convert(y).ops["Pad"] == (not fuses)


def test_a_pad_with_other_readers_stays_for_them(net):
    padded = net.op("Pad", net.input(1, 3, 6, 8), SPATIAL)
    assert net.convert(net.conv(padded), padded).ops == {"Conv": 1, "Pad": 1}
