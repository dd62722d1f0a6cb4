"""Cases for the rules of audio, tables, scatters and quantisers: what builds the graph, then its inputs."""

import numpy as np
import tensorflow as tf
from tf_models import array, raw

X, Y, IMAGE, WAVE = array(3, 4, 5), array(3, 4, 5, seed=1), array(2, 7, 10, 3), array(2, 230)


def parts(*tensors):
    return [part(each) for each in tensors for part in (tf.math.real, tf.math.imag)]


def arithmetic(x, y):
    z, w = tf.complex(x, y), tf.complex(y[0], 0.5)
    spun = tf.cast(x, tf.complex64) * tf.exp(1j * tf.cast(y, tf.complex64))
    unary = (tf.math.conj, tf.square, tf.math.reciprocal, tf.math.log, tf.sqrt, tf.negative, tf.ones_like)
    results = parts(z * w + (2 - 3j), z / w - z, spun, tf.math.divide_no_nan(w, z - z[0]), *(f(z) for f in unary))
    wide = tf.cast(z, tf.complex128)
    return [*results, tf.abs(z), tf.math.angle(wide), tf.cast(z, tf.float32), z == z[1], z != z[1], tf.shape(z)]


def moves(x, y):
    z = tf.complex(x, y)
    joined = tf.concat([z[:, ::-2, 1:], tf.pad(z, [[0, 0], [1, 0], [0, 0]])[..., :-1]], 1)
    return parts(
        tf.transpose(joined, [2, 0, 1], conjugate=True),
        tf.reduce_mean(tf.where(x > 0, z, 1j), -1),
        *tf.split(tf.reshape(z, [-1, 2]), 2, 1),
        tf.matmul(z, z * 1j + 1, adjoint_b=True),
        tf.einsum("abc,adc->db", z, z + 2),
    )


def transforms(x, y):
    z, signal = tf.complex(x, y), tf.signal
    whole = (signal.fft, signal.ifft, signal.fft2d, signal.ifft2d, signal.fft3d, signal.ifft3d)
    real = (signal.rfft, signal.rfft2d, signal.rfft3d)
    back = [signal.irfft(z), signal.irfft(z, [7]), signal.irfft(z, [12]), signal.irfft2d(z, [3, 6]), signal.irfft3d(z)]
    return [*parts(*(f(z) for f in whole), *(f(x) for f in real), signal.rfft(x, [4]), signal.rfft(x, [9])), *back]


def spectral_mask(x):
    spectrum = tf.signal.stft(x, 48, 20, 64)
    masked = tf.cast(tf.tanh(tf.abs(spectrum)), tf.complex64) * tf.exp(tf.complex(0.0, tf.math.angle(spectrum)))
    return tf.math.angle(spectrum), tf.signal.inverse_stft(masked, 48, 20, 64)


EDGES = np.array([0.0, -0.0, 1.5, -2, np.inf, -np.inf, 1e-30], np.float32)
CASES = {
    "complex arithmetic": (arithmetic, X, Y),
    "complex moves": (moves, X, Y),
    "fourier": (transforms, X, Y),
    "long fourier": (
        lambda x: [f(tf.signal.rfft(x, [n])) for n in (1100, 1101, 2048) for f in (tf.abs, tf.signal.irfft)],
        array(2, 1500),
    ),
    "spectral mask": (spectral_mask, WAVE),
    "atan2": (lambda y, x, p, q: [tf.atan2(y, x[0]), tf.atan2(p[:, None], q)], X, Y, EDGES, EDGES),
    "broadcast shapes": (lambda x, y: tf.broadcast_dynamic_shape(tf.shape(x[:, :1]), tf.shape(y[0])), X, Y),
}


def detections(boxes, scores):
    nms, own = tf.image.combined_non_max_suppression, tf.concat([boxes, boxes[:, ::-1], boxes * 0.7], 2)
    return [
        nms(boxes, scores, 3, 7, 0.3, 0.2),
        nms(own, scores, 2, 50, 0.1, pad_per_class=True, clip_boxes=False),
        nms(boxes, scores, 40, 45, 0.5, 0.9),
        nms(boxes, scores, 4, 5, 0.5, 100.0),
    ]


def scatters(x, places, updates):
    ops = [getattr(tf, f"tensor_scatter_nd_{how}") for how in ("add", "sub", "max", "min")]
    return [
        *(op(x, places, updates) for op in ops),
        tf.tensor_scatter_nd_update(x, places[0], updates[0]),
        tf.tensor_scatter_nd_add(x, places[1, :, :1], x[:2]),
        tf.tensor_scatter_nd_max(tf.cast(x * 9, tf.int32), [[2, 3, 4], [0, 1, 2]], [7, -70]),
        tf.scatter_nd(places, updates > 0, tf.shape(x)),
    ]


def segments(x, ids, ordered):
    hows, rows = ("Sum", "Prod", "Max", "Min"), tf.reshape(x, [-1, 5])[:6]
    sparse = {"data": x, "indices": [2, 0, 0, 1, 2, 1], "segment_ids": ordered}
    return [
        *(getattr(raw, f"UnsortedSegment{how}")(data=x, segment_ids=ids, num_segments=4) for how in hows[:2]),
        *(getattr(raw, f"UnsortedSegment{how}")(data=x, segment_ids=ids, num_segments=3) for how in hows[2:]),
        *(getattr(raw, f"Segment{how}")(data=rows, segment_ids=ordered) for how in (*hows, "Mean")),
        *(getattr(raw, f"SparseSegment{how}")(**sparse) for how in ("Sum", "Mean", "SqrtN")),
        *(
            getattr(raw, f"SparseSegment{how}WithNumSegments")(**sparse, num_segments=7)
            for how in ("Sum", "Mean", "SqrtN")
        ),
    ]


def counts(values, weights):
    dense = [
        raw.DenseBincount(input=each, size=4, weights=given, binary_output=is_binary)
        for each, own in ((values, weights), (values[0], weights[0]))
        for given, is_binary in ((own, False), (own[:0], False), (tf.zeros([0], tf.int64), True))
    ]
    return [*dense, raw.Bincount(arr=values, size=5, weights=weights), tf.math.bincount(values[1])]


def diagonals(x):
    fixed = tf.reshape(x, X.shape)  # TensorFlow cannot build a band into a matrix of unknown size
    results = [raw.MatrixDiag(diagonal=x), raw.MatrixDiagPart(input=x), raw.MatrixSetDiag(input=x, diagonal=x[..., 0])]
    results += [
        raw.Diag(diagonal=x[0]),
        raw.DiagPart(input=x[0, :, :4]),
        tf.linalg.diag(x[0] > 0, k=-1, padding_value=True),
    ]
    for k, align in [(1, "LEFT_LEFT"), ((-2, 1), "RIGHT_LEFT"), ((-3, 2), "LEFT_RIGHT"), ((2, 4), "RIGHT_RIGHT")]:
        band, settings = tf.linalg.diag_part(x, k=k, padding_value=9, align=align), {"k": k, "align": align}
        results += [
            band,
            tf.linalg.set_diag(fixed, band * 2, **settings),
            tf.linalg.diag(band, padding_value=7, **settings),
        ]
    band = raw.MatrixDiagPartV2(input=x, k=[-2, 2], padding_value=1.0)
    wide = raw.MatrixDiagV2(diagonal=band, k=[-2, 2], num_rows=-1, num_cols=6, padding_value=2.0)
    return [*results, wide, raw.MatrixSetDiagV2(input=fixed, diagonal=band + 1, k=[-2, 2])]


def patches(x):
    settings = [((2, 3), (2, 3), (1, 1), "VALID"), ((3, 2), (2, 3), (2, 1), "SAME"), ((1, 4), (4, 1), (1, 2), "SAME")]
    flat = [tf.image.extract_patches(x, *([1, *each, 1] for each in sizes), padding) for *sizes, padding in settings]
    return [*flat, tf.extract_volume_patches(x[None], [1, 2, 3, 2, 1], [1, 1, 2, 3, 1], "SAME")]


def filtered_resizes(x, size):
    methods = ("bilinear", "bicubic", "gaussian", "mitchellcubic", "lanczos3", "lanczos5", "area")
    moved = {"images": x, "size": [9, 6], "scale": [1.3, 0.45], "translation": [-1.2, 2.1]}
    return [
        *(tf.image.resize(x, size, method, antialias=True) for method in methods),
        raw.ScaleAndTranslate(**moved, kernel_type="box"),
        raw.ScaleAndTranslate(**moved, kernel_type="lanczos1", antialias=False),
        *(raw.ResizeArea(images=x, size=each, align_corners=True) for each in ([4, 13], [1, 3])),
    ]


def uniques(x, values):
    words = tf.gather(tf.constant(["a", "bé", "", "d", "a", "f"]), values)
    return [
        tf.unique(values[0]),
        tf.unique_with_counts(tf.round(tf.reshape(x, [-1])) + 9, tf.int64),
        raw.UniqueV2(x=values % 2, axis=[1]),
        raw.UniqueWithCountsV2(x=values[1], axis=np.zeros(0, np.int32)),
        words == "a",
        words != words[0],
    ]


def fake_quants(x):
    kernel, quant = array(2, 3, 3, 4), tf.quantization
    by_channel = quant.fake_quant_with_min_max_vars_per_channel
    return [
        quant.fake_quant_with_min_max_args(x, -1, 1),
        quant.fake_quant_with_min_max_args(x, 0.5, 2, narrow_range=True),
        *(quant.fake_quant_with_min_max_vars(x, -0.7, 1.9, bits) for bits in (3, 8, 12)),
        quant.fake_quant_with_min_max_vars(x, 0.0, 0.0) + x,
        quant.fake_quant_with_min_max_vars(x, tf.reduce_min(x), tf.reduce_max(x)),
        by_channel(x, [-1.0, -2, 0], [1.5, -0.5, 1], 5, narrow_range=True),
        tf.nn.conv2d(x, by_channel(kernel, kernel.min((0, 1, 2)), kernel.max((0, 1, 2)), 8, True), 1, "SAME"),
    ]


def quantise_and_dequantise(x):
    both, low, high = tf.quantization.quantize_and_dequantize_v2, -np.abs(array(7)), np.abs(array(7, seed=1))
    return [
        both(x, -1.0, 1.7),
        both(x, -1.9, 1.0, range_given=True, narrow_range=True, round_mode="HALF_UP"),
        both(x, 0.0, 1.3, signed_input=False, range_given=True, num_bits=4),
        both(x, 0.0, 0.0, signed_input=False),
        raw.QuantizeAndDequantizeV3(input=x, input_min=low, input_max=high, axis=1, num_bits=6),
        both(x, low, high, axis=1),
        both(x * 0, 0.0, 0.0) + x,
        raw.QuantizeAndDequantizeV2(input=x, input_min=-1.0, input_max=2.0, range_given=True, num_bits=11),
        raw.QuantizeAndDequantizeV3(input=x, input_min=-1.5, input_max=1.0, num_bits=7),
        tf.nn.depthwise_conv2d(x, both(array(2, 3, 3, 1), low[:3], high[:3], axis=2), [1] * 4, "SAME"),
    ]


CORNERS = np.sort(np.abs(array(2, 12, 1, 2, 2)) * 0.6, axis=3).reshape(2, 12, 1, 4)
PLACES = np.array([[[2, 3], [0, 1]], [[2, 3], [2, 0]]], np.int32)
VALUES = np.array([[5, 1, 1, 0, 3, 5, 2], [4, 4, 4, 0, 1, 2, 0]], np.int32)
IDS = np.array([[0, 2, -1, 2], [1, 0, 0, 2], [2, -3, 1, 1]], np.int32)
CASES |= {
    "combined NMS": (detections, CORNERS, array(2, 12, 3)),
    "scatters": (scatters, X, PLACES, array(2, 2, 5)),
    "segments": (segments, X, IDS, np.array([1, 1, 2, 4, 4, 4], np.int32)),
    "counts": (counts, VALUES, array(2, 7)),
    "diagonals": (diagonals, X),
    "patches": (patches, IMAGE),
    "filtered resizes": (filtered_resizes, IMAGE, np.array([3, 14], np.int32)),
    "uniques": (uniques, X, VALUES),
    "fake quants": (fake_quants, IMAGE),
    "quantise and dequantise": (quantise_and_dequantise, IMAGE),
    "rolls": (lambda x, n: [tf.roll(x, [2, -7, 1], [1, -1, 1]), tf.roll(x, n[0], 0), tf.roll(x, 4, 1)], X, VALUES[0]),
    "reversed sequences": (
        lambda x, n: [
            tf.reverse_sequence(x, n, 1),
            tf.reverse_sequence(x, n, 2),
            tf.reverse_sequence(x, [1, 3, 0, 2, 3], 0, 2),
        ],
        X,
        np.array([4, 0, 2], np.int32),
    ),
    "running products": (
        lambda x, n: [
            tf.math.cumprod(tf.where(x > 1, 0.0, x), -1),
            tf.math.cumprod(x, 1, exclusive=True, reverse=True),
            tf.math.cumprod(x, 0, exclusive=True),
            tf.math.cumprod(n - 3, 1, reverse=True),
        ],
        X,
        VALUES,
    ),
    "buckets": (
        lambda x, n: [
            raw.Bucketize(input=x, boundaries=[-2, 0, 1.5]),
            raw.Bucketize(input=n, boundaries=[1, 2.5, 4]),
            *(tf.searchsorted(tf.sort(n), n + 1, side) for side in ("left", "right")),
        ],
        EDGES,
        VALUES,
    ),
}
