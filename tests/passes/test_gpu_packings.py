"""Each packing against its formula, one element at a time."""

import numpy as np
import pytest

from inspector.passes.gpu import packings


def q(count):
    return (count + 3) // 4


# Each takes the tensor's dimensions, and gives the image's size and where an element goes: x, y and lane.
FORMULAS = {
    "CONV2D_FILTER": lambda H, W, O, I: (  # noqa: E741
        (H * W * 4 * q(I), q(O)),
        lambda h, w, o, i: ((h * W + w) * 4 * q(I) + i, o // 4, o % 4),
    ),
    "IN_OUT_CHANNEL": lambda N, H, W, C: ((W * q(C), N * H), lambda n, h, w, c: (c // 4 * W + w, n * H + h, c % 4)),
    "ARGUMENT": lambda L: ((q(L), 1), lambda i: (i // 4, 0, i % 4)),
    "IN_OUT_HEIGHT": lambda N, H, W, C: ((W * C, N * q(H)), lambda n, h, w, c: (c * W + w, n * q(H) + h // 4, h % 4)),
    "IN_OUT_WIDTH": lambda N, H, W, C: ((q(W) * C, N * H), lambda n, h, w, c: (c * q(W) + w // 4, n * H + h, w % 4)),
    "WINOGRAD_FILTER": lambda K, O, I: ((q(I), K * O), lambda k, o, i: (i // 4, k * O + o, i % 4)),  # noqa: E741
    "DW_CONV2D_FILTER": lambda H, W, I, M: (  # noqa: E741
        (H * W * M, q(I)),
        lambda h, w, i, m: ((m * H + h) * W + w, i // 4, i % 4),
    ),
}


@pytest.mark.parametrize("sizes", [(2, 5, 7, 6), (3, 8, 4, 1), (1, 1, 1, 9), (16, 3, 5, 4)])
@pytest.mark.parametrize("name", FORMULAS)
def test_every_element_goes_where_its_formula_says(name, sizes):
    shape = sizes[: FORMULAS[name].__code__.co_argcount]
    tensor = np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)
    (width, height), place = FORMULAS[name](*shape)
    expected = np.zeros((height, width, 4), np.float32)
    for index in np.ndindex(shape):
        x, y, lane = place(*index)
        expected[y, x, lane] = tensor[index]
    image = packings.Image(getattr(packings, name), shape)
    assert image.size == (width, height)
    np.testing.assert_array_equal(image.pack(tensor), expected)


def test_the_winograd_filter_is_g_times_the_kernel_times_g_transposed():
    g = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
    kernel = np.random.default_rng(0).standard_normal((5, 2, 3, 3))
    for o, i in np.ndindex(5, 2):
        np.testing.assert_allclose(packings.winograd_filter(kernel)[:, o, i], (g @ kernel[o, i] @ g.T).ravel())
