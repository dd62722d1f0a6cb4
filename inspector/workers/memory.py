"""What a worker keeps from one call to the next, since a check runs the same few models many times."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from inspector.files import stamps_of

T = TypeVar("T")

_CACHES: list[Any] = []


def remembered(load: Callable[..., T]) -> Callable[..., T]:
    """For `load(path, *settings)`. It loads again if the file has changed, or one that a setting names."""
    cache = functools.lru_cache(maxsize=4)(lambda stamps, *arguments: load(*arguments))
    _CACHES.append(cache)

    def load_once(path: Path, *settings: Any) -> T:
        return cache(tuple(stamps_of([path, *_files_among(settings)]).values()), path, *settings)

    return load_once


def _files_among(settings: tuple[Any, ...]) -> Iterator[Path]:
    for each in settings:
        if isinstance(each, tuple):
            yield from _files_among(each)
        elif isinstance(each, str) and "\0" not in each and Path(each).is_absolute():
            yield Path(each)


def forget() -> None:
    """A warm worker should not sit on the last model's memory."""
    for cache in _CACHES:
        cache.cache_clear()
