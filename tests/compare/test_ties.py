import numpy as np
import pytest
from tf_models import array

from inspector.compare.ties import swapped_neighbours

ROWS = array(100, 4)


def with_rows(**moved):
    rows = ROWS.copy()
    for place, row in moved.items():
        rows[int(place[1:])] = row
    return rows


def test_two_neighbours_that_changed_places_are_excused():
    assert swapped_neighbours(ROWS, with_rows(_7=ROWS[8], _8=ROWS[7]), 1e-6).startswith("2 of 100 rows")


@pytest.mark.parametrize(
    "actual",
    [
        ROWS[::-1],
        ROWS.reshape(50, 2, 4)[:, ::-1].reshape(100, 4),
        with_rows(_7=ROWS[70], _70=ROWS[7]),
        with_rows(_7=ROWS[8]),
        with_rows(_7=ROWS[8], _8=ROWS[7] + np.float32(0.01)),
    ],
    ids=["reversed", "all swapped", "far apart", "repeated", "changed"],
)
def test_nothing_else_is(actual):
    assert swapped_neighbours(ROWS, actual, 1e-6) is None
