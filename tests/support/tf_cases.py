"""Cases for the rules of audio, tables, scatters and quantisers: what builds the graph, then its inputs."""

import numpy as np
import tensorflow as tf
from tf_models import array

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
