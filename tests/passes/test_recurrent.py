"""Loops that no framework wrote: other spellings of the cells, near misses, and what the targets make of them."""

import json

import numpy as np
import pytest
from random_graphs import recurrent_loop

from inspector import Conversion, open_project, save_project
from inspector.backends import TARGET_NAMES

SHAPE = (5, 2, 4)
PASS = "recognise-recurrent"


@pytest.mark.parametrize("steps", [5, 3])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_cell_is_found_however_it_is_spelled(net, kind, steps):
    exported = net.convert(*recurrent_loop(net, net.input(*SHAPE), (steps, *SHAPE[1:]), kind))
    assert (exported.ops[kind], exported.ops["Loop"]) == (1, 0)


def test_the_site_tells_the_order_of_the_gates(net):
    steps = net.convert(*recurrent_loop(net, net.input(*SHAPE), SHAPE, "LSTM")).conversion.steps
    (site,) = next(step for step in steps if step.name == PASS).sites
    assert "(input, cell, forget, output) go in ONNX's order (input, output, forget, cell)" in site.explanation


@pytest.mark.parametrize(
    ("kind", "twist", "reason"),
    [
        ("LSTM", "peephole", "not that of one"),
        ("LSTM", "old cell", "not that of one"),
        ("LSTM", "all cells", "no output like"),
        ("GRU", "sign", "not that of one"),
        ("GRU", "other gate", "not that of one"),
        ("GRU", "old state", "no output like"),
        ("RNN", "same step", "is not one finite number|in turn"),
        ("RNN", "stops", "end it early"),
    ],
)
def test_a_near_miss_stays_a_loop(net, kind, twist, reason):
    exported = net.convert(*recurrent_loop(net, net.input(*SHAPE), SHAPE, kind, twist))
    assert exported.ops["Loop"] == 1 and any(each in exported.refusals(PASS) for each in reason.split("|"))


def test_a_project_from_before_the_pass_keeps_its_loop(net, tmp_path):
    conversion = Conversion(net.save(*recurrent_loop(net, net.input(*SHAPE), SHAPE, "GRU")))
    conversion.run_all(skip=[PASS])
    save_project(conversion, path := tmp_path / "project.json")
    project = json.loads(path.read_text())
    project["steps"] = [step for step in project["steps"] if step["name"] != PASS]
    path.write_text(json.dumps(project))
    replayed = open_project(path)
    replayed.run_all()
    assert [step.name for step in replayed.steps] == [step.name for step in conversion.steps if step.name != PASS]
    assert net.check(replayed).ops["Loop"] == 1


@pytest.mark.parametrize("skip", [[], [PASS]])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("target", TARGET_NAMES)
def test_a_target_writes_it_rightly_or_refuses(net, tmp_path, target, kind, skip):
    path = net.save(recurrent_loop(net, net.input(*SHAPE), SHAPE, kind)[-1])
    np.savez(tmp_path / "feed.npz", **net.feeds)
    conversion = Conversion(path, target=target, feed=tmp_path / "feed.npz")
    conversion.run_all(skip=skip)
    assert [step.failure for step in conversion.steps if step.failure] == []
    if problems := conversion.unsupported():
        assert {problem.op for problem in problems} & {kind, "Loop"}
    else:
        assert conversion.export(tmp_path / f"out{conversion.work.target.suffix}").verdict == "match"
