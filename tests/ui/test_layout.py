import itertools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.progress import Progress
from ui.canvas import layout
from ui.canvas.picture import Box, Link, Picture
from ui.canvas.scene import build_scene


def scene_of(count, edges):
    boxes = [Box(str(index), "Op", "", "#000", (("line", False),) * (index % 3)) for index in range(count)]
    return build_scene(Picture(boxes, [Link(str(a), str(b)) for a, b in edges]), Progress())


@pytest.mark.parametrize("tangled_from", [0, 100], ids=["swept", "layered"])
@given(st.sets(st.tuples(st.integers(0, 17), st.integers(0, 17)).filter(lambda edge: edge[0] < edge[1]), max_size=30))
def test_boxes_never_overlap_and_edges_run_down_around_them(tangled_from, edges):
    with mock.patch.multiple(layout, _TANGLED=tangled_from, _cache={}):
        scene = scene_of(18, sorted(edges))
    left, top, right, bottom = scene.areas.T
    for a, b in itertools.combinations(range(18), 2):
        assert right[a] < left[b] or right[b] < left[a] or bottom[a] < top[b] or bottom[b] < top[a]
    assert all(bottom[a] < top[b] for a, b in edges)
    for x1, y1, x2, y2 in scene.segments:
        assert not np.any((left < max(x1, x2)) & (right > min(x1, x2)) & (top < y2) & (bottom > y1))


def test_a_residual_chain_runs_straight():
    scene = scene_of(3001, sorted([(i, i + 1) for i in range(3000)] + [(i, i + 3) for i in range(0, 3000, 3)]))
    assert len(set(scene.areas[:, 0])) == 1


def test_an_edge_that_closes_a_cycle_runs_up_between_its_boxes():
    scene = scene_of(4, [(0, 1), (1, 2), (2, 1), (2, 3)])
    down, up = scene.routes[1:3]
    assert (up[0][1], up[-1][1]) == (scene.areas[2, 1], scene.areas[1, 3]) and up[0][0] != down[-1][0]
