"""The main loop of a worker process."""

import contextlib
import importlib
import json
import os
import sys

from inspector.errors import InspectorError, first_line


def serve(module: str) -> None:
    # Frameworks print to standard output, so replies get a private copy of it.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(ImportError):  # the first call reports it
        importlib.import_module(module)
    for line in sys.stdin:
        function, arguments = json.loads(line)
        try:
            reply = {"result": getattr(importlib.import_module(module), function)(**arguments)}
        except Exception as error:
            reply = {"error": first_line(error), "is_for_user": isinstance(error, InspectorError)}
        print(json.dumps(reply), file=replies, flush=True)
