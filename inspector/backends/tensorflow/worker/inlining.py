"""Inline a graph's function calls, so that the layers inside them can be fetched and compared."""

from typing import Any

import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

v1 = tf.compat.v1


def inlined(graph_def: Any, ends: list[str]) -> Any:
    """Inlining alone: any other of Grappler's rewrites would hide what is in the file."""
    graph_def = v1.graph_util.extract_sub_graph(graph_def, ends)
    for function in graph_def.library.function:
        for key in ("_noinline", "api_implements", "_XlaMustCompile"):
            function.attr.pop(key, None)
    for node in (*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)):
        for key in ("_lower_using_switch_merge", "_XlaMustCompile"):
            node.attr.pop(key, None)
    meta, config = v1.MetaGraphDef(graph_def=graph_def), v1.ConfigProto()
    meta.collection_def["train_op"].node_list.value.extend(ends)
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    config.graph_options.rewrite_options.function_optimization = config.graph_options.rewrite_options.AGGRESSIVE
    return tf_optimizer.OptimizeGraph(config, meta)
