"""A helper process that starts on demand, stays warm, dies on Cancel and comes back after a crash."""

import atexit
import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from inspector.errors import Crashed, InspectorError, unwritable_temporary_folder
from inspector.files import ScratchFolder
from inspector.progress import Progress
from inspector.workers.watchdog import Watchdog

_NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}  # its reduced precision would blur the reference
_START = "import sys; sys.path.append(sys.argv[1]); from inspector.workers.host import serve; serve(*sys.argv[2:])"
_POLL_SECONDS = 0.05
_LINES_KEPT = 20


class Worker:
    """Calls the functions of one module in another process. Arguments and results are JSON."""

    def __init__(self, title: str, module: str, **environment: str) -> None:
        """In the values of `environment`, {scratch} stands for the worker's temporary folder."""
        self.title, self._module, self._environment = title, module, environment
        self._process: subprocess.Popen[str] | None = None
        self._replies: queue.Queue[str] = queue.Queue()
        self._last_words: Callable[[], str] = str
        self._one_call = threading.Lock()
        self._one_process = threading.Lock()
        self._scratch: ScratchFolder | None = None
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[str]:
        """Returns at once, so that a slow import can overlap other work."""
        with self._one_process:
            if self._process is None or self._process.poll() is not None:
                # Frameworks leave files behind, and a killed process cannot tidy up.
                self._scratch = ScratchFolder()
                own = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), "{scratch}") | self._environment
                own = {name: value.format(scratch=self._scratch.path) for name, value in own.items()}
                # -P keeps the current folder, which may be a stranger's model folder, off the import path.
                self._process = subprocess.Popen(
                    [
                        sys.executable,
                        "-P",
                        "-c",
                        _START,
                        str(Path(__file__).parents[2]),
                        self._module,
                        str(os.getpid()),
                    ],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    env=os.environ | _NO_GPU | own,
                )
                self._replies = queue.Queue()
                threading.Thread(target=_relay, args=(self._process.stdout, self._replies), daemon=True).start()
                self._last_words = _keep_last_lines(self._process.stderr)
            return self._process

    def stop(self) -> None:
        with self._one_process:
            process, scratch, self._process, self._scratch = self._process, self._scratch, None, None
        if process is not None:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
        if scratch is not None:
            scratch.remove()

    def call(self, function: str, progress: Progress, **arguments: Any) -> Any:
        with progress.holding(self._one_call):
            progress.check()
            reply = self._exchange(json.dumps([function, arguments], default=os.fspath), progress)
        if "error" not in reply:
            return reply["result"]
        if reply["kind"] == "disk":
            raise unwritable_temporary_folder(reply["error"])
        raise InspectorError(reply["error"] if reply["kind"] == "input" else f"{self.title} failed: {reply['error']}")

    def let_go(self) -> None:
        """Have it drop the models that it has loaded, unless it is at work for somebody else."""
        if self._one_call.acquire(blocking=False):
            with contextlib.suppress(OSError, ValueError):
                if (process := self._process) is not None:
                    print(json.dumps([None, None]), file=process.stdin, flush=True)
            self._one_call.release()

    def _exchange(self, request: str, progress: Progress) -> dict[str, Any]:
        process, replies, last_words = self.start(), self._replies, self._last_words
        watchdog = Watchdog(process.pid)
        try:
            with contextlib.suppress(OSError, ValueError):  # a dead process shows below, as an empty reply
                print(request, file=process.stdin, flush=True)
            while True:
                progress.check()
                with contextlib.suppress(queue.Empty):
                    if line := replies.get(timeout=_POLL_SECONDS):
                        return json.loads(line)
                    crash = Crashed(f"{self.title} crashed or ran out of memory (exit code {process.wait()}).")
                    crash.details = last_words()
                    raise crash
                if why := watchdog.why_hung():
                    raise InspectorError(f"{self.title} {why}.")
        except BaseException:
            self.stop()  # its late reply must not be taken for the next call's
            raise


def _keep_last_lines(stream: IO[str] | None) -> Callable[[], str]:
    """Returns what gives them, once the process has ended."""
    lines: deque[str] = deque(maxlen=_LINES_KEPT)

    def keep() -> None:
        with stream or contextlib.nullcontext():
            for line in stream or ():
                lines.append(line[:400].rstrip())

    def last_words() -> str:
        reader.join(1)
        return "\n".join(lines.copy())

    reader = threading.Thread(target=keep, daemon=True)
    reader.start()
    return last_words


def _relay(lines: IO[str], replies: queue.Queue[str]) -> None:
    with lines:
        for line in lines:
            replies.put(line)
    replies.put("")
