"""The main loop of a worker process."""

import contextlib
import errno
import gc
import importlib
import json
import os
import queue
import sys
import threading

from inspector.errors import InspectorError, first_line
from inspector.workers.memory import forget


def serve(module: str) -> None:
    # Frameworks print to standard output, so replies get a private copy of it.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    gc.disable()  # a framework's import makes a million objects, and drops none
    with contextlib.suppress(ImportError):  # the first call reports it
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    while True:
        function, arguments = json.loads(requests.get())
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
        except Exception as error:
            reply = {"error": first_line(error), "kind": "input" if isinstance(error, InspectorError) else "framework"}
        print(json.dumps(reply), file=replies, flush=True)


def _listen(requests: queue.Queue[str]) -> None:
    """The pipe closes when the main process ends in any way, and the job in hand is then of no use."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)
