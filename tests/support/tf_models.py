"""Small GraphDefs, with TensorFlow in this process as the oracle."""

import numpy as np
import tensorflow as tf
from oracle import Exported, assert_same, run_onnx

from inspector import Conversion

v1, raw = tf.compat.v1, tf.raw_ops


def array(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def fused_batch_norm(x, channels, **options):
    gamma, beta, mean, spread = array(4, channels)
    options = {"epsilon": 1e-3, "is_training": False} | options
    return raw.FusedBatchNormV3(x=x, scale=gamma, offset=beta, mean=mean, variance=spread**2 + 0.1, **options)


def graph_of(build, inputs, dynamic=False):
    with tf.Graph().as_default() as graph:
        shapes = [[None] * each.ndim if dynamic is True else dynamic or each.shape for each in inputs]
        given = [
            v1.placeholder(each.dtype, shape, f"x{i}")
            for i, (each, shape) in enumerate(zip(inputs, shapes, strict=True))
        ]
        names = [tf.identity(each, f"y{index}").name for index, each in enumerate(tf.nest.flatten(build(*given)))]
    return graph, names


def feeds_of(inputs):
    return {f"x{index}:0": each for index, each in enumerate(inputs)}


def run_tf(build, *inputs):
    graph, names = graph_of(build, inputs)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as session:
        return dict(zip(names, session.run(names, feeds_of(inputs)), strict=True))


def save(folder, build, *inputs, dynamic=False):
    graph, names = graph_of(build, inputs, dynamic)
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "model.pb", names


def convert(folder, build, *inputs, dynamic=False, oracle=None, tolerance=1e-5, verify=False, **options):
    """`oracle` builds the same function another way, for graphs that TensorFlow cannot run on a CPU."""
    path, names = save(folder, build, *inputs, dynamic=dynamic)
    feeds = feeds_of(inputs)
    np.savez(folder / "feed.npz", **feeds)
    conversion = Conversion(path, inputs=dict.fromkeys(feeds), outputs=names, feed=folder / "feed.npz")
    conversion.run_all()
    exported = Exported.of(conversion, folder / "out.onnx", **options)
    assert_same(run_onnx(exported.path, feeds), run_tf(oracle or build, *inputs), tolerance)
    if verify:
        report = conversion.compare()
        notes = [note for note in report.notes if "only a part" not in note]  # `build` may leave unread nodes
        assert (report.verdict, report.faults, notes) == ("match", [], [])
    return exported


def is_control_flow(op):
    return any(word in op for word in ("TensorList", "TensorArray", "While", "If", "Case"))
