"""Writes small Caffe models: the text by hand, the weights at random."""

import numpy as np

from inspector.backends.caffe.format.schema import MESSAGES


def layer(kind, bottoms="x", tops=None, settings="", name=None):
    name = name or kind.lower()
    ends = [f'bottom: "{each}"' for each in bottoms.split()] + [f'top: "{each}"' for each in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ends)} {settings} }}\n'


def inputs(**shapes):
    return "".join(
        layer("Input", "", name, f"input_param {{ shape {{ dim: {list(shape)} }} }}", f"input {name}")
        for name, shape in shapes.items()
    )


def caffemodel(weights):
    """`weights` has a list for each layer: of arrays, or of shapes to fill with positive and negative numbers."""
    net, random = MESSAGES["Net"](), np.random.default_rng(3)
    for name, blobs in weights.items():
        stored = net.layer.add(name=name)
        for blob in blobs:
            array = blob if isinstance(blob, np.ndarray) else random.normal(0.1, 0.5, blob)
            stored.blobs.add(data=array.ravel().tolist()).shape.dim.extend(array.shape)
    return net


def write(folder, text, **weights):
    (folder / "net.prototxt").write_text(text, "utf-8")
    (folder / "net.caffemodel").write_bytes(caffemodel(weights | {"unused": [(1,)]}).SerializeToString())
    return folder / "net.prototxt"


STATISTICS = [np.array([3.0, -6, 1.5, 9]), np.array([6.0, 1.5, 12, 0.003]), np.array([3.0])]


def write_block(folder):
    """A convolution, batch norm, scale and ReLU, all in place."""
    text = (
        inputs(x=(2, 3, 7, 10))
        + layer("Convolution", "x", "y", "convolution_param { num_output: 4 kernel_h: 3 kernel_w: 2 }", "conv")
        + layer("BatchNorm", "y", "y", "batch_norm_param { eps: 0.001 }", "bn")
        + layer("Scale", "y", "y", "scale_param { bias_term: true }")
        + layer("ReLU", "y", "y")
    )
    return write(folder, text, conv=[(4, 3, 3, 2), (4,)], bn=STATISTICS, scale=[(4,), (4,)])
