"""The layers that multiply by a matrix of weights."""

import math

import numpy as np

from inspector.backends.caffe.format.layers import Layer
from inspector.backends.caffe.worker.definitions import Unsupported, axis_of, blob, defines, require
from inspector.backends.caffe.worker.windows import per_axis, taps

_WEIGHTS_AT_ONCE = 2**22  # a float64 copy of all of VGG's fc6 would take 800 MB


@defines("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution")
def convolution(layer: Layer, first: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Each bottom gives a top, from the same weights."""
    return [_Convolution(layer, x).compute() for x in (first, *others)]


class _Convolution:
    def __init__(self, layer: Layer, x: np.ndarray) -> None:
        axis = axis_of(x, layer.parameters.get("axis", 1))
        self.layer, self.batch, self.channels, self.sizes = layer, x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        rank = len(self.sizes)
        self.kernel = per_axis(layer, "kernel_size", rank, 0)
        self.strides = per_axis(layer, "stride", rank, 1)
        self.dilations = per_axis(layer, "dilation", rank, 1)
        self.pads = per_axis(layer, "pad", rank, 0, least=0)
        self.spans = [d * (k - 1) + 1 for d, k in zip(self.dilations, self.kernel, strict=True)]
        self.outputs, self.groups = _num_output(layer), layer.parameters.get("group", 1)
        if "Depthwise" in layer.type:
            self.groups = self.channels
            if layer.blobs and layer.blobs[0].shape != (self.outputs, 1, *self.kernel):
                raise Unsupported("its weights are not laid out as [outputs, 1, height, width]")
        require(
            self.groups and not self.channels % self.groups and not self.outputs % self.groups,
            f"{self.groups} groups do not divide {self.channels} channels and {self.outputs} outputs",
        )
        self.x = x.reshape(math.prod(self.batch), self.groups, self.channels // self.groups, *self.sizes)

    def compute(self) -> np.ndarray:
        y = self._scatter() if self.layer.type == "Deconvolution" else self._gather()
        y = y.reshape(*self.batch, self.outputs, *y.shape[3:])
        if self.layer.parameters.get("bias_term", True):
            y += blob(self.layer, 1, [self.outputs] + [1] * len(self.sizes))
        return y

    def _gather(self) -> np.ndarray:
        weights = self._grouped_weights(self.outputs, self.channels)
        padded = np.pad(self.x, [(0, 0)] * 3 + [(pad, pad) for pad in self.pads])
        counts = [(n - span) // s + 1 for n, span, s in zip(padded.shape[3:], self.spans, self.strides, strict=True)]
        require(all(count > 0 for count in counts), "its kernel is larger than its padded bottom")
        y = np.zeros((len(padded), *weights.shape[:2], *counts))
        for position, cells in taps(self.kernel, self.strides, self.dilations, counts):
            y += _mix_channels(weights[position], padded[cells])
        return y

    def _scatter(self) -> np.ndarray:
        weights = self._grouped_weights(self.channels, self.outputs).swapaxes(1, 2)
        full = [s * (n - 1) + span for n, span, s in zip(self.sizes, self.spans, self.strides, strict=True)]
        require(all(n > 2 * pad for n, pad in zip(full, self.pads, strict=True)), "its padding leaves nothing")
        y = np.zeros((len(self.x), *weights.shape[:2], *full))
        for position, cells in taps(self.kernel, self.strides, self.dilations, self.sizes):
            y[cells] += _mix_channels(weights[position], self.x)
        return y[tuple(slice(pad, n - pad) for n, pad in zip(y.shape, [0, 0, 0, *self.pads], strict=True))]

    def _grouped_weights(self, rows: int, columns: int) -> np.ndarray:
        weights = blob(self.layer, 0, [rows, columns // self.groups, *self.kernel])
        return weights.reshape(self.groups, rows // self.groups, *weights.shape[1:])


def _mix_channels(matrices: np.ndarray, x: np.ndarray) -> np.ndarray:
    """[group, out, in] times [batch, group, in, ...] gives [batch, group, out, ...]."""
    columns = x.reshape(*x.shape[:3], math.prod(x.shape[3:]))
    matrices = np.ascontiguousarray(matrices, np.float64)
    mixed = matrices * columns if x.shape[2] == 1 else matrices @ columns  # matmul is slow on a single channel
    return mixed.reshape(*mixed.shape[:3], *x.shape[3:])


@defines("InnerProduct")
def inner_product(layer: Layer, x: np.ndarray) -> np.ndarray:
    axis, outputs = axis_of(x, layer.parameters.get("axis", 1)), _num_output(layer)
    inputs = math.prod(x.shape[axis:])
    is_transposed = layer.parameters.get("transpose", False)
    weights = blob(layer, 0, [inputs, outputs]) if is_transposed else blob(layer, 0, [outputs, inputs]).T
    rows, parts = x.reshape(-1, inputs), np.array_split(weights, weights.size // _WEIGHTS_AT_ONCE + 1, axis=1)
    y = np.hstack([rows @ part.astype(np.float64) for part in parts])
    if layer.parameters.get("bias_term", True):
        y += blob(layer, 1, [outputs])
    return y.reshape(*x.shape[:axis], outputs)


def _num_output(layer: Layer) -> int:
    require(layer.parameters.get("num_output"), "it has no num_output")
    return layer.parameters["num_output"]
