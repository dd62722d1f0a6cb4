"""The failures that users are meant to read."""


class InspectorError(Exception):
    """Bad input or a failed job. The message names the cause and needs no traceback."""


class SignatureNeeded(InspectorError):
    """A SavedModel has several signatures, and it is not clear which one is meant."""

    def __init__(self, message: str, choices: tuple[str, ...]) -> None:
        super().__init__(message)
        self.choices = choices


class SourceNeeded(InspectorError):
    """A project's model has moved or changed, and the user must say which file to use."""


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
        return f"{error.filename or 'A temporary file'} cannot be used: {error.strerror or error}."
    return None


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit in a sentence."""
    lines = str(error).strip().splitlines()
    return lines[0][:400] if lines else type(error).__name__
