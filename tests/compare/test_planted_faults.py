"""Whenever ONNX Runtime shows a planted fault, the verdict is not `match`. scripts/check_verdicts.py runs more."""

import pytest
from hypothesis import settings
from planted_faults import try_seed


@pytest.mark.parametrize("seed", range(2 * settings.default.max_examples))
def test_no_wrong_match_and_no_false_alarm(tmp_path, seed):
    fault, shows, verdict = try_seed(tmp_path, seed)
    assert verdict != "match" or not shows
    assert fault or verdict in ("match", "incomplete")
