"""Drawn parameters for convolutions, pools, pads, slices and resizes, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given
from hypothesis import strategies as st
from tf_models import array, convert, raw, run_tf


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("drawn")


def numbers(draw, low, high, count):
    return [draw(st.integers(low, high)) for _ in range(count)]


class Layout:
    """Draws a layout. The oracle always runs channels-last, since TensorFlow's CPU kernels want that."""

    def __init__(self, draw, count):
        self.count, self.is_first, self.is_dynamic = count, draw(st.booleans()), draw(st.booleans())

    def check(self, folder, op, x):
        """`op(x, arrange, data_format)`, where `arrange` puts per-axis settings in the layout's order."""
        letters, order = "DHW"[-self.count :], [0, self.count + 1, *range(1, self.count + 1)]

        def last(x):
            return op(x, list, f"N{letters}C")

        def first(x):
            return op(x, lambda items: [items[axis] for axis in order], f"NC{letters}")

        def through_last(x):
            return tf.transpose(last(tf.transpose(x, np.argsort(order))), order)

        shape = [None] * (self.count + 1) + [x.shape[-1]]
        if not self.is_first:
            return convert(folder, last, x, dynamic=self.is_dynamic and shape, verify=True)
        dynamic = self.is_dynamic and [shape[axis] for axis in order]
        return convert(folder, first, x.transpose(order), dynamic=dynamic, oracle=through_last, verify=True)


def padding(draw, count, limits, may_be_explicit=True):
    mode = draw(st.sampled_from(["SAME", "VALID", "EXPLICIT"][: 3 if count == 2 and may_be_explicit else 2]))
    pairs = [[0, 0], *(numbers(draw, 0, limit, 2) for limit in limits), [0, 0]]
    explicit = lambda arrange: {"explicit_paddings": np.ravel(arrange(pairs)).tolist()} if mode == "EXPLICIT" else {}  # noqa: E731
    return lambda arrange: {"padding": mode, **explicit(arrange)}


@given(st.data())
def test_convolution(folder, data):
    draw = data.draw
    kind = draw(st.sampled_from(["Conv2D", "Conv2D", "DepthwiseConv2dNative", "Conv3D"]))
    count = 3 if kind == "Conv3D" else 2
    kernel, strides, groups = numbers(draw, 1, 4, count), numbers(draw, 1, 3, count), draw(st.integers(1, 2))
    dilations = numbers(draw, 1, 3 if kind == "Conv2D" else 1, count)
    if kind != "Conv2D":
        strides, groups = strides if count == 3 else strides[:1] * 2, 1
    sizes = [(k - 1) * d + extra for k, d, extra in zip(kernel, dilations, numbers(draw, 1, 6, count), strict=True)]
    weights, pads = array(*kernel, 2, draw(st.integers(1, 3)) * groups), padding(draw, count, [2] * count)

    def op(x, arrange, layout):
        steps = {"strides": arrange([1, *strides, 1]), "dilations": arrange([1, *dilations, 1])}
        return getattr(raw, kind)(input=x, filter=weights, data_format=layout, **steps, **pads(arrange))

    assert Layout(draw, count).check(folder, op, array(2, *sizes, 2 * groups)).ops["Conv"] == 1


@given(st.data())
def test_transposed_convolution(folder, data):
    draw = data.draw
    count = draw(st.integers(2, 3))
    kernel, strides = numbers(draw, 1, 4, count), numbers(draw, 1, 3, count)
    sizes = [2, *(k + extra for k, extra in zip(kernel, numbers(draw, 0, 5, count), strict=True)), 3]
    weights, pads = array(*kernel, 3, 2), padding(draw, count, [k - 1 for k in kernel])
    forward = raw.Conv2D if count == 2 else raw.Conv3D
    shape = forward(input=array(*sizes), filter=weights, strides=[1, *strides, 1], **pads(list)).shape
    backward = raw.Conv2DBackpropInput if count == 2 else raw.Conv3DBackpropInputV2

    def op(x, arrange, layout):
        wanted = tf.shape(x) + arrange([new - old for new, old in zip(sizes, shape, strict=True)])
        steps = arrange([1, *strides, 1])
        return backward(
            input_sizes=wanted, filter=weights, out_backprop=x, strides=steps, data_format=layout, **pads(arrange)
        )

    assert Layout(draw, count).check(folder, op, array(*shape)).ops["ConvTranspose"] == 1


@given(st.data(), st.booleans(), st.booleans(), st.sampled_from(["SAME", "VALID"]))
def test_dilated_depthwise_and_transposed_convolutions(folder, data, is_transposed, is_one_op, mode):
    """TensorFlow's CPU kernels refuse these dilations, so the oracle runs a filter with zeros between its taps."""
    kernel, rates, extras = (numbers(data.draw, 1, high, 2) for high in (3, 3, 5))
    rates = [max(*rates, 2)] * 2 if is_transposed and not is_one_op else rates  # its wrapper takes one rate
    weights, spans = array(*kernel, 3, 2), [(k - 1) * rate + 1 for k, rate in zip(kernel, rates, strict=True)]
    spread = np.zeros((*spans, 3, 2), np.float32)
    spread[:: rates[0], :: rates[1]] = weights
    sizes = [2, *(span + extra for span, extra in zip(spans, extras, strict=True)), 3]
    window = {"strides": [1, *numbers(data.draw, 1, 2 if is_one_op else 1, 1) * 2, 1], "padding": mode}

    def one_op(x, filter, **dilations):
        if is_transposed:
            return raw.Conv2DBackpropInput(input_sizes=sizes, filter=filter, out_backprop=x, **window, **dilations)
        return raw.DepthwiseConv2dNative(input=x, filter=filter, **window, **dilations)

    def build(x):
        if is_one_op:
            return one_op(x, weights, dilations=[1, *rates, 1])
        if is_transposed:
            return tf.nn.atrous_conv2d_transpose(x, weights, sizes, rates[0], mode)
        return tf.nn.depthwise_conv2d(x, weights, dilations=rates, **window)

    x = array(*(raw.Conv2D(input=array(*sizes), filter=spread, **window).shape if is_transposed else sizes))
    exported = convert(folder, build, x, oracle=lambda x: one_op(x, spread), verify=not is_one_op)
    assert exported.ops["ConvTranspose" if is_transposed else "Conv"] == 1


@given(st.data())
def test_pool(folder, data):
    draw = data.draw
    kind = draw(st.sampled_from(["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"]))
    count = 3 if "3D" in kind else 2
    kernel, strides = numbers(draw, 1, 4, count), numbers(draw, 1, 4, count)
    pads = padding(draw, count, [k - 1 for k in kernel], kind == "MaxPool")

    def op(x, arrange, layout):
        window = {"ksize": arrange([1, *kernel, 1]), "strides": arrange([1, *strides, 1]), **pads(arrange)}
        return getattr(raw, kind)(**{"value" if kind == "AvgPool" else "input": x}, data_format=layout, **window)

    assert Layout(draw, count).check(folder, op, array(2, *numbers(draw, 4, 9, count), 3) - 2).ops


@given(st.data(), st.sampled_from(["CONSTANT", "REFLECT", "SYMMETRIC"]), st.sampled_from([0, 1.5]), st.booleans())
def test_pad(folder, data, mode, fill, dynamic):
    shape = numbers(data.draw, 1, 4, data.draw(st.integers(1, 4)))
    pairs = [numbers(data.draw, 0, size - (mode == "REFLECT"), 2) for size in shape]
    assert convert(folder, lambda x: tf.pad(x, pairs, mode, fill), array(*shape), dynamic=dynamic).ops


bounds = st.none() | st.integers(-7, 7)
indices = st.builds(slice, bounds, bounds, st.sampled_from([None, 2, 3, -1, -2])) | st.integers(-3, 2) | st.none()


@given(st.lists(indices, min_size=1, max_size=5), st.none() | st.integers(0, 4), st.booleans())
def test_strided_slice(folder, index, ellipsis, dynamic):
    assume(sum(each is not None for each in index) <= 4)
    if ellipsis is not None:
        index.insert(ellipsis, ...)
    x = array(3, 4, 5, 6)
    np.testing.assert_array_equal(run_tf(lambda x: x[tuple(index)], x)["y0:0"], x[tuple(index)])
    convert(folder, lambda x: x[tuple(index)], x, dynamic=dynamic, tolerance=0)


@given(
    st.data(),
    st.sampled_from(["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"]),
    st.sampled_from([{}, {"align_corners": True}, {"half_pixel_centers": True}]),
    st.booleans(),
    st.booleans(),
)
def test_resize(folder, data, kind, grid, by_factor, dynamic):
    x, size = array(2, *numbers(data.draw, 1, 14, 2), 2), numbers(data.draw, 1, 7 if by_factor else 30, 2)

    def build(x):
        return getattr(raw, kind)(images=x, size=tf.shape(x)[1:3] * size if by_factor else size, **grid)

    tolerance = {"ResizeBicubic": 2e-3, "ResizeBilinear": 1e-5}.get(kind, 0)
    assert convert(folder, build, x, dynamic=dynamic, tolerance=tolerance, verify=True).ops
