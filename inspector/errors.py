"""The failures that users are meant to read."""

import os
import tempfile
from pathlib import Path


class InspectorError(Exception):
    """Bad input or a failed job. The message names the cause and needs no traceback."""

    details = ""
    """What may help to find the cause, such as the last lines that a crashed framework printed."""


class Crashed(InspectorError):
    """A worker process died."""


class SignatureNeeded(InspectorError):
    """A SavedModel has several signatures, and it is not clear which one is meant."""

    def __init__(self, message: str, choices: tuple[str, ...]) -> None:
        super().__init__(message)
        self.choices = choices


class ModelNeeded(InspectorError):
    """One of a project's models has moved or changed, and the user must say which file to use."""

    def __init__(self, message: str, role: str) -> None:
        super().__init__(message)
        self.role = role
        """It is "source" or "converted"."""


class FilesChanged(InspectorError):
    """A model's file is no longer what was read, so no verdict on it would be true."""


class Cancelled(Exception):
    """The user stopped the job."""


class Refused(Exception):
    """A rewrite cannot be made. The message says why, and the graph is as it was."""


def explain(error: BaseException) -> str | None:
    """A sentence for the failures that are no bug of ours. None for the rest."""
    if isinstance(error, InspectorError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    if isinstance(error, OSError):
        if error.filename is None or Path(os.fsdecode(error.filename)).is_relative_to(tempfile.gettempdir()):
            return str(unwritable_temporary_folder(error.strerror or str(error)))
        return f"{error.filename} cannot be used: {error.strerror or error}."
    return None


def unwritable_temporary_folder(reason: str) -> InspectorError:
    advice = "Make room there, or set TMPDIR to another folder"
    return InspectorError(f"The temporary folder {tempfile.gettempdir()} cannot be used: {reason}. {advice}.")


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit in a sentence."""
    lines = str(error).strip().splitlines()
    return lines[0][:400] if lines else type(error).__name__
