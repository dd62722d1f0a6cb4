"""The memory plan, checked by playing the graph through its blocks."""

import numpy as np
import onnx_ir as ir
import pytest
from onnx_models import Net

from inspector import Conversion
from inspector.passes import plan_memory
from inspector.passes.base import run_pass
from inspector.passes.gpu import images, winograd
from inspector.passes.memory_blocks import Extent, Lifetime, assign_blocks
from inspector.progress import Progress


def planned(model, step=plan_memory.IN_BYTES):
    outcome = run_pass(step, model, (), Progress())
    assert outcome.failure is None
    return plan_memory.plan_among(outcome.sites), outcome


def random_graph(random):
    """Any node may read any earlier tensors, and any tensor may be an output or go unread."""
    values, nodes = [ir.val("x", ir.DataType.FLOAT, ir.Shape([1, 2, 3, 4]))], []
    for number in range(random.integers(2, 60)):
        reads = [values[-min(back, len(values))] for back in random.geometric(0.3, random.integers(1, 4))]
        dtype = [ir.DataType.FLOAT, ir.DataType.FLOAT16][int(random.random() < 0.2)]
        shapes = random.integers(1, 20, (random.integers(1, 3), 4)).tolist()
        writes = [ir.val(f"t{number}_{index}", dtype, ir.Shape(shape)) for index, shape in enumerate(shapes)]
        nodes.append(ir.Node("test", "Op", reads, outputs=writes, name=f"n{number}"))
        values += writes
    outputs = [value for value in values[1:-1] if random.random() < 0.1] + values[-1:]
    return ir.Model(ir.Graph(values[:1], outputs, nodes=nodes, opset_imports={"": 17}), ir_version=10)


@pytest.mark.parametrize("step", [plan_memory.IN_BYTES, plan_memory.IN_IMAGES], ids=["bytes", "images"])
def test_no_two_live_tensors_share_a_block(step):
    reused = 0
    for seed in range(100):
        model = random_graph(np.random.default_rng(seed))
        plan, _ = planned(model, step)
        block_of, holds = {each.tensor: block for each, block in zip(plan.lifetimes, plan.assigned, strict=True)}, {}
        for node in model.graph:
            for value in node.outputs:  # written before the inputs are checked: no op works in place
                holds[block_of[value.name]] = value.name
                (n, c, h, w), block, size = value.shape, plan.blocks[block_of[value.name]], value.dtype.itemsize
                need = (w * -(-c // 4), n * h, 4 * size) if plan.in_images else (n * c * h * w * size, 1, 1)
                assert block.width >= need[0] and block.height >= need[1] and block.unit == need[2]
            for value in (*node.inputs, *node.outputs):
                assert value.name == "x" or holds[block_of[value.name]] == value.name, seed
        assert all(holds[block_of[value.name]] == value.name for value in model.graph.outputs), seed
        assert plan.live.max() <= plan.after <= plan.before
        reused += len(plan.lifetimes) - len(plan.blocks)
    assert reused > 2000


def test_a_chain_needs_two_blocks_and_an_early_output_a_third(net):
    chain = [net.input(1, 3, 4, 5)]
    for _ in range(6):
        chain.append(net.op("Tanh", chain[-1]))
    for outputs, blocks in (([chain[-1]], 2), ([chain[1], chain[-1]], 3)):
        conversion = Conversion(net.save(*outputs))
        plan = plan_memory.plan_among(conversion.run_all(until="plan-memory").sites)
        assert (plan.before, plan.after, len(plan.blocks)) == (6 * 240, blocks * 240, blocks)
        assert not conversion.current.diff


def test_a_tensor_that_a_branch_reads_stays_live(net):
    early = net.op("Tanh", net.input(2, 3), name="early")
    late = net.op("Exp", net.op("Neg", early))
    branches = {name: net.subgraph(lambda: [net.op("Add", early, late)]) for name in ("then_branch", "else_branch")}
    choice = net.op("If", net.input(name="c", value=np.array(True)), name="choice", **branches)
    plan, _ = planned(Conversion(net.save(choice)).work.file.model)
    assert plan.nodes[plan.lifetimes[0].last] == "choice"


def test_a_dynamic_batch_counts_as_one_and_other_unknown_sizes_are_left_out(net):
    known = net.op("Tanh", net.input(2, 5, declared=["N", 5]))
    plan, outcome = planned(Conversion(net.save(known, net.op("NonZero", known, name="found"))).work.file.model)
    assert plan.before == 20
    assert plan.remark == "A dynamic batch counts as 1. The figures leave out 1 tensor."
    assert "the size of found is known only at run time" in outcome.refusals[0].reason


def test_with_no_known_size_there_is_no_plan(tmp_path):
    net = Net(tmp_path)
    plan, outcome = planned(Conversion(net.save(net.op("Tanh", net.input(2, 5, declared=[2, "W"])))).work.file.model)
    assert (plan, len(outcome.refusals)) == (None, 1)


def test_tiles_have_their_own_image_size_and_weights_and_buffers_have_no_block(net):
    model = Conversion(
        net.save(net.op("Conv", net.input(1, 6, 8, 10), net.array(9, 6, 3, 3), name="y"))
    ).work.file.model
    for each in (winograd.PASS, images.PASS):
        model = run_pass(each, model, (), Progress()).model
    assert {each.tensor: each.extent[:2] for each in planned(model, plan_memory.IN_IMAGES)[0].lifetimes} == {
        "x/BufferToImage": (20, 8),
        "y/WinogradTransform": (12, 32),
        "y/MatMul": (12, 48),
        "y/image": (24, 6),
    }


def test_a_wide_image_does_not_take_a_tall_block():
    lifetimes = [Lifetime("tall", 0, 0, Extent(2, 100)), Lifetime("wide", 1, 1, Extent(100, 2))]
    assert assign_blocks([*lifetimes, Lifetime("narrow", 2, 2, Extent(1, 90))])[0] == (0, 1, 0)
