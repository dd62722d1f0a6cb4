"""What a worker keeps from one call to the next, since a check runs the same few models many times."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_CACHES: list[Any] = []


def remembered(load: Callable[..., T]) -> Callable[..., T]:
    """For `load(path, *settings)`. A file that has changed is loaded again."""
    cache = functools.lru_cache(maxsize=4)(lambda stamp, *arguments: load(*arguments))
    _CACHES.append(cache)

    def load_once(path: Path, *settings: Any) -> T:
        status = path.stat()
        return cache((status.st_ino, status.st_size, status.st_mtime_ns), path, *settings)

    return load_once


def forget() -> None:
    """A warm worker should not sit on the last model's memory."""
    for cache in _CACHES:
        cache.cache_clear()
