"""A cause's sentence says of the source only what the source holds."""

import pytest
from onnx_models import compare_texts

MAIN = "main (float[1,2,9,9] x) => (float[] y) <float[4] s = {1,1,2,2}, int64[8] p = {0,0,0,0,0,0,2,2}> { %s }"
POOL = "y = AveragePool <kernel_shape = [4,4], strides = [2,2]%s> (x)"
RESIZE = 'y = Resize <nearest_mode = "floor", coordinate_transformation_mode = "%s"> (x, "", s)'
CONV = "y = Conv <pads = [1,1,1,1]> (x, w)"


@pytest.mark.parametrize(
    ("source", "converted", "sentence"),
    [
        (POOL % ", ceil_mode = 1", POOL % "", "It has ceil_mode 0; the source has 1"),
        (
            RESIZE % "asymmetric",
            RESIZE % "half_pixel",
            "It has coordinate_transformation_mode half_pixel; the source has asymmetric",
        ),
        (CONV.replace("1,1,1,1", "2,0,0,2"), CONV, "It has pads [1, 1, 1, 1]; the source has [2, 0, 0, 2]"),
        (
            "h = Pad(x, p)  y = Conv(h, w)",
            CONV,
            "It has pads [1, 1, 1, 1]; with [0, 0, 2, 2] it gives the source's result",
        ),
    ],
)
def test_the_sentence(tmp_path, net, source, converted, sentence):
    (fault,) = compare_texts(tmp_path, MAIN % source, MAIN % converted, w=net.array(3, 2, 3, 3)).faults
    assert fault.note == sentence
