"""The main loop of a worker process."""

import contextlib
import importlib
import json
import os
import queue
import sys
import threading

from inspector.errors import InspectorError, first_line


def serve(module: str) -> None:
    # Frameworks print to standard output, so replies get a private copy of it.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    with contextlib.suppress(ImportError):  # the first call reports it
        importlib.import_module(module)
    while True:
        function, arguments = json.loads(requests.get())
        try:
            reply = {"result": getattr(importlib.import_module(module), function)(**arguments)}
        except MemoryError:
            reply = {"error": "it ran out of memory.", "is_for_user": False}
        except Exception as error:
            reply = {"error": first_line(error), "is_for_user": isinstance(error, InspectorError)}
        print(json.dumps(reply), file=replies, flush=True)


def _listen(requests: queue.Queue[str]) -> None:
    """The pipe closes when the main process ends in any way, and the job in hand is then of no use."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)
