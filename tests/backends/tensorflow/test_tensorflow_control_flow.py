"""Loops, branches and lists in both of TensorFlow's spellings, against TensorFlow at several sizes."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
from oracle import assert_same, run_onnx
from tf_models import array, convert, feeds_of, graph_of, is_control_flow, raw, run_tf, save, v1

from inspector import Conversion
from inspector.backends.tensorflow.backend import BACKEND
from inspector.graph.nodes import all_graphs, all_nodes, subgraphs

X, W = array(4, 3), array(3, 3, seed=1)
OTHERS = (-X, array(6, 3, seed=2), np.abs(array(1, 3)) + 1)


@pytest.fixture(params=["functions", "frames"])
def spelling(request):
    (v1.disable_control_flow_v2 if request.param == "frames" else v1.enable_control_flow_v2)()
    yield
    v1.enable_control_flow_v2()


def rows(x):
    return tf.shape(x)[0]


def until_large(x):
    return tf.while_loop(lambda i, y: tf.reduce_sum(y * y) < 500, lambda i, y: (i + 1, y * 1.5 + tf.sin(y @ W)), [0, x])


def never_entered(x):
    return tf.while_loop(lambda i, y: i < rows(x) - 5, lambda i, y: (i + 1, y @ W), [0, x])


def from_two_with_a_cap(x):
    return tf.while_loop(lambda i, y: i < rows(x), lambda i, y: (i + 1, y + x[i]), (2, x), maximum_iterations=3)


def growing(x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]

    def body(i, y):
        return i + 1, tf.concat([y, y[-1:] * tf.cast(rows(y), tf.float32)], 0)

    return tf.while_loop(lambda i, y: i < 3, body, [0, tf.reshape(x[0], [1, 3])], shapes)[1]


def swapping(x):
    return tf.while_loop(lambda i, a, b, c: i < 3, lambda i, a, b, c: (i + 1, b, a, x), [0, x, x * 2, x * 3])


def nested(x):
    def body(i, y):
        inner = tf.while_loop(lambda j, z: j <= i, lambda j, z: (j + 1, tf.tanh(z @ W) + x), [0, y])[1]
        return i + 1, tf.cond(tf.reduce_sum(inner) > 0, lambda: inner - 1, lambda: inner * 2)

    return tf.while_loop(lambda i, y: i < 3, body, [0, x])[1]


def loop_in_a_branch(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: until_large(x)[1], lambda: x)


def branches(x):
    def inner():
        return tf.cond(x[0, 0] > 0, lambda: (x @ W, tf.constant(1)), lambda: (x[:1], tf.constant(2)))

    first = tf.cond(tf.reduce_sum(x) > 0, inner, lambda: (tf.exp(x), rows(x)))
    return first, tf.cond(tf.reduce_sum(x) > 0, lambda: first[0] + 1, lambda: -first[0])


def cases(x):
    return tf.switch_case(rows(x) - 3, [lambda: x + 1, lambda: x @ W, lambda: tf.abs(x)])


def with_asserts(x):
    def checked(y):
        with tf.control_dependencies([tf.Assert(tf.reduce_max(y) < 1e6, [y])]):
            return y + 1

    looped = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, checked(y)), [0, checked(x) - 1])[1]
    return tf.cond(x[0, 0] > 0, lambda: checked(looped), lambda: x)


def dilated(x):
    def body(i, y):
        return i + 1, tf.ensure_shape(tf.nn.atrous_conv2d(y, array(2, 2, 1, 1), 2, "SAME"), y.shape)

    return tf.while_loop(lambda i, y: i < 2, body, [0, tf.reshape(x, [1, -1, 3, 1])])[1]


def mapped(x):
    return tf.map_fn(lambda row: (tf.nn.softmax(row), tf.argmax(row)), x, fn_output_signature=(tf.float32, tf.int64))


def scanned(x):
    return tf.scan(lambda a, b: a * 0.5 + b, x), tf.scan(tf.maximum, x, reverse=True), tf.foldl(tf.subtract, x)


def stops_before_the_list_is_full(x):
    def body(i, items):
        return i + 1, items.write(i, x[0] * tf.cast(i, tf.float32))

    items = tf.TensorArray(tf.float32, 9, element_shape=[3])
    return tf.while_loop(lambda i, _: i < rows(x), body, [0, items])[1].stack()


def reads_its_own_list(x):
    def body(i, items):
        return i + 1, items.write(i, items.read(i - 1) @ W + x)

    items = tf.TensorArray(tf.float32, 1, dynamic_size=True, clear_after_read=False).write(0, x)
    items = tf.while_loop(lambda i, _: i < 4, body, [1, items])[1]
    return items.stack(), items.size(), items.gather([2, 0])


def writes_some(x):
    def body(i, count, items):
        is_kept = tf.logical_or(x[i, 0] > 0, tf.equal(i, 0))
        return i + 1, *tf.cond(is_kept, lambda: (count + 1, items.write(count, x[i])), lambda: (count, items))

    items = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return tf.while_loop(lambda i, *_: i < rows(x), body, [0, 0, items])[2].stack()


def ragged_items_joined(x):
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
    return tf.while_loop(lambda i, _: i < rows(x), lambda i, a: (i + 1, a.write(i, x[:i] + 1)), [0, items])[1].concat()


def without_a_loop(x):
    items = tf.TensorArray(tf.float32, 3).scatter([2, 0], tf.stack([x, -x])).write(1, x * x)
    return items.stack(), tf.TensorArray(tf.float32, 2).unstack(tf.stack([x, x + 1])).concat()


MODELS = [
    *(until_large, never_entered, from_two_with_a_cap, growing, swapping, nested, loop_in_a_branch, branches, cases),
    *(mapped, scanned, stops_before_the_list_is_full, reads_its_own_list, writes_some, ragged_items_joined),
    *(without_a_loop, with_asserts, dilated),
]


@pytest.mark.parametrize("build", MODELS)
def test_it_computes_what_tensorflow_does(tmp_path, spelling, build):
    exported = convert(tmp_path, build, X, dynamic=[None, 3])
    for x in OTHERS:
        assert_same(run_onnx(exported.path, feeds_of([x])), run_tf(build, x))
    report = exported.conversion.compare()
    assert report.faults == [] and all("branch" in note for note in report.notes if report.verdict != "match")


@pytest.mark.parametrize("build", [growing, reads_its_own_list, mapped])
def test_static_shapes_and_an_older_opset(tmp_path, build):
    convert(tmp_path, build, X, opset=13)


def test_a_cell_written_by_hand_becomes_one_node(tmp_path, spelling):
    def build(x):
        steps = tf.TensorArray(tf.float32, rows(x)).unstack(x)

        def body(i, h, results):
            h = tf.tanh(tf.concat([steps.read(i), h], 1) @ array(8, 5) + array(5))
            return i + 1, h, results.write(i, h)

        start = [0, tf.zeros([2, 5]), tf.TensorArray(tf.float32, rows(x))]
        _, last, results = tf.while_loop(lambda i, *_: i < rows(x), body, start)
        return last, results.stack()

    exported = convert(tmp_path, build, array(4, 2, 3), dynamic=[None, 2, 3])
    assert exported.conversion.compare().verdict == "match"
    assert (exported.ops["RNN"], exported.ops["Loop"]) == (1, 0), exported.refusals("recognise-recurrent")
    assert_same(run_onnx(exported.path, feeds_of([array(7, 2, 3)])), run_tf(build, array(7, 2, 3)))


def stack_of_items(x):
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.float32)
    for item in (x, x * 2, x * 3):
        items = raw.TensorListPushBack(input_handle=items, tensor=item)
    items, last = raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=tf.float32)
    return last, raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.float32)


def older_lists(x):
    items = raw.TensorListScatter(tensor=x, indices=[2, 0, 3, 1], element_shape=[3])
    joined = raw.TensorListConcat(input_handle=items, element_dtype=tf.float32, element_shape=[3])[0]
    items = raw.TensorListScatterV2(tensor=x, indices=[1, 4, 0, 3], element_shape=[3], num_elements=6)
    return joined, raw.TensorListStack(input_handle=items, element_shape=[3], element_dtype=tf.float32)


def with_state(x):
    def branch():
        with tf.control_dependencies([tf.Assert(tf.reduce_max(x) < 1e6, [x])]):
            return x + 1

    return tf.switch_case(rows(x) - 3, [lambda: x, branch])


@pytest.mark.parametrize("build", [stack_of_items, older_lists, with_state])
def test_rarer_ops(tmp_path, build):
    convert(tmp_path, build, X, dynamic=build is stack_of_items, verify=build is not with_state)


def test_every_rule_for_control_flow_has_a_case():
    used = set()
    for choose in (v1.disable_control_flow_v2, v1.enable_control_flow_v2):
        choose()
        for build in (*MODELS, stack_of_items, older_lists, with_state):
            graph = graph_of(build, [X])[0].as_graph_def()
            used |= {node.op for nodes in (graph.node, *(f.node_def for f in graph.library.function)) for node in nodes}
    assert {op for op in BACKEND.dialect.rules if is_control_flow(op)} - used == set()


def test_passes_work_in_a_body_that_keeps_its_names(tmp_path, spelling):
    def build(x):
        def body(i, y):
            y = tf.nn.conv2d(y, array(3, 2, 3, 3), 1, "SAME", name="conv") * array(3) + array(3, seed=1)
            return i + 1, tf.tanh(y, "squash")

        return tf.while_loop(lambda i, y: i < 3, body, [0, x], name="loop")[1]

    conversion = convert(tmp_path, build, array(2, 5, 4, 3), verify=True).conversion
    (loop,) = conversion.current.model.graph
    (body,) = subgraphs(loop)
    source = conversion.steps[0].model
    known = {node.op_type: node for graph in (source.graph, *source.functions.values()) for node in all_nodes(graph)}
    ours = {node.op_type: node for node in body}
    assert (ours["Conv"].name, ours["Tanh"].name) == (known["Conv2D"].name, known["Tanh"].name) and "Mul" not in ours


def test_names_stay_unique(tmp_path, spelling):
    step = next(step for step in convert(tmp_path, nested, X).conversion.steps if step.name == "lower")
    for model in (step.history[0].model, step.model):
        nodes = list(all_nodes(model.graph))
        values = [v for graph in all_graphs(model.graph) for v in (*graph.inputs, *graph.initializers.values())]
        values += [value for node in nodes for value in node.outputs]
        assert len({node.name for node in nodes}) == len(nodes) and len({v.name for v in values}) == len(values)


def test_a_branch_that_shapes_decide_is_lowered_alone(tmp_path):
    def build(x):
        size = raw.Size(input=x)
        return tf.cond(size > 5, lambda: tf.math.rsqrt(tf.abs(x)), lambda: tf.math.zeta(x, x))

    assert convert(tmp_path, build, X, verify=True).ops == {"Abs": 1, "Sqrt": 1, "Reciprocal": 1}


def ragged_by_hand(x):
    return tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, x).write(1, x[:1]).concat()


def unknown_op_in_a_loop(x):
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.math.zeta(y, y, "odd")), [0, x])[1]


def unknown_op_in_a_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: x + 1, lambda: tf.math.zeta(x, x, "odd"))


@pytest.mark.parametrize(
    ("build", "reason"),
    [(ragged_by_hand, "differ in"), (unknown_op_in_a_loop, "(Zeta)"), (unknown_op_in_a_branch, "(Zeta)")],
)
def test_what_cannot_be_lowered_is_unsupported(tmp_path, spelling, build, reason):
    conversion = Conversion(save(tmp_path, build, X)[0], outputs=["y0"])
    conversion.run_all()
    assert [step.failure for step in conversion.steps if step.failure] == []
    assert any(reason in problem.reason for problem in conversion.unsupported())
    assert conversion.compare().verdict == "incomplete"


def test_a_counted_loop_has_a_trip_count_and_a_scan_output(tmp_path, spelling):
    exported = convert(tmp_path, lambda x: tf.map_fn(tf.sin, x), X)
    (loop,) = [node for node in onnx.load(exported.path).graph.node if node.op_type == "Loop"]
    assert loop.input[0] and "ScatterND" not in [node.op_type for node in loop.attribute[0].g.node]


def test_random_samples_do_not_keep_an_image_pyramid_going(tmp_path):
    def build(picture, factor):
        def body(side, total):
            level = tf.image.resize(picture[None], tf.cast([side, side], tf.int32))
            return side * factor, total + tf.reduce_mean(level * level)

        whole = tf.reduce_mean(tf.image.resize(picture[None], [9, 7]))
        return tf.while_loop(lambda side, _: side * side > 16, body, [40.0, whole])[1]

    with tf.Graph().as_default() as graph:
        picture, factor = v1.placeholder(tf.float32, [None, None, 3], "x"), v1.placeholder(tf.float32, [], "factor")
        tf.identity(build(picture, factor), "y")
    (tmp_path / "pyramid.pb").write_bytes(graph.as_graph_def().SerializeToString())
    conversion = Conversion(tmp_path / "pyramid.pb")
    conversion.run_all()
    report = conversion.compare()
    assert report.verdict == "match" and "64×96×3" in report.samples[0]
