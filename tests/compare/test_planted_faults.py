"""Whenever ONNX Runtime shows a planted fault, the verdict is not `match`. scripts/check_verdicts.py runs more."""

import pytest
from hypothesis import settings
from planted_faults import try_seed

ONCE_WRONG = [2185, 4299, 4879, 6792, 16306, 17422, 19719, 20721]


@pytest.mark.parametrize("seed", [*range(2 * settings.default.max_examples), *ONCE_WRONG])
def test_no_wrong_match_and_no_false_alarm(tmp_path, seed):
    fault, shows, verdict = try_seed(tmp_path, seed)
    assert verdict != "match" or not shows
    assert fault or verdict in ("match", "incomplete")
