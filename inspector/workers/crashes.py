"""For a runtime that can crash: its worker names each tensor as it starts on it, so the caller knows where it died."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STARTED, _FINISHED = "Computing ", "Computed"


@contextmanager
def announced(name: str) -> Iterator[None]:
    print(_STARTED + json.dumps(name), file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(_FINISHED, file=sys.stderr, flush=True)


def tensor_at_crash(last_words: str) -> str | None:
    """None if the worker was at no tensor."""
    names = re.findall(f'^(?:{_STARTED}(".*")|{_FINISHED})$', last_words, re.MULTILINE)
    return json.loads(names[-1]) if names and names[-1] else None
