"""A temporary folder is named after its process, so that a later run can remove those that a killed one left."""

import contextlib
import os
import platform
import re
import shutil
import stat
import tempfile
import zlib
from pathlib import Path


def scratch_prefix() -> str:
    return f"{_prefix_here()}{os.getpid()}-"


def sweep() -> None:
    """Remove this user's folders whose process is dead. Whatever is in doubt stays."""
    with contextlib.suppress(OSError):
        prefix = _prefix_here()
        for path in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
            named = re.fullmatch(r"(\d{1,9})-\w{8}", path.name.removeprefix(prefix))
            if named and _is_own_folder(path) and not is_alive(int(named[1])):
                shutil.rmtree(path, ignore_errors=True)


def is_alive(pid: int) -> bool:
    import psutil  # most starts find nothing to ask about

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _prefix_here() -> str:
    """Machines and containers can share a temporary folder, and a process id means nothing in the others."""
    place = platform.node()
    with contextlib.suppress(OSError):
        place += str(Path("/proc/self/ns/pid").readlink())
    return f"inspector-{zlib.crc32(os.fsencode(place)):08x}-"


def _is_own_folder(path: Path) -> bool:
    try:
        status = path.lstat()
    except OSError:  # another start has just removed it
        return False
    return stat.S_ISDIR(status.st_mode) and (not hasattr(os, "getuid") or status.st_uid == os.getuid())
