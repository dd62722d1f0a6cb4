"""The main loop of a worker process."""

import contextlib
import errno
import gc
import importlib
import json
import os
import sys
import threading
import time

from inspector.errors import InspectorError, first_line
from inspector.leftovers import is_alive
from inspector.workers.memory import forget

_POLL_SECONDS = 0.2


def serve(module: str, main_pid: str) -> None:
    # Frameworks print to standard output, so replies get a private copy of it.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_end_with, args=(int(main_pid),), daemon=True).start()
    gc.disable()  # a framework's import makes a million objects, and drops none
    with contextlib.suppress(ImportError):  # the first call reports it
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    # Read only between calls: on Windows, loading NumPy hangs while a thread waits on the pipe (numpy/numpy#24290).
    for request in sys.stdin:
        function, arguments = json.loads(request)
        if function is None:
            forget()
            continue
        try:
            reply = {"result": getattr(importlib.import_module(module), function)(**arguments)}
        except MemoryError:
            reply = {"error": "it ran out of memory.", "kind": "framework"}
        except OSError as error:
            is_unreadable = error.filename is not None and error.errno in (errno.ENOENT, errno.EACCES)
            reason = first_line(error) if is_unreadable else error.strerror or first_line(error)
            reply = {"error": reason, "kind": "framework" if is_unreadable else "disk"}
        except InspectorError as error:
            reply = {"error": str(error), "kind": "input"}
        except Exception as error:
            reply = {"error": first_line(error), "kind": "framework"}
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


def _end_with(main_pid: int) -> None:
    """Once the main process has ended, in any way, the job in hand is of no use."""
    while is_alive(main_pid):
        time.sleep(_POLL_SECONDS)
    os._exit(0)
