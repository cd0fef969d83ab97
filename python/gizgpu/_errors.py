"""The library's errors, one class for each kind."""

import re as _re

_DTYPE_WORDS = {"boolean": "bool", "f8_e4m3": "float8_e4m3fn", "f8_e5m2": "float8_e5m2"}
_DTYPE_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}


def _in_python(message: str) -> str:
    """The library's advice, in Python's spelling."""

    def dtype(found: _re.Match[str]) -> str:
        kind = found[1].rstrip("0123456789")
        return "gizgpu." + _DTYPE_WORDS.get(found[1], _DTYPE_KINDS.get(kind, kind) + found[1][len(kind) :])

    return _re.sub(r"\bDType::(\w+)", dtype, message).replace("with assign_at or", "with a subscript or")


class GpuError(Exception):
    """Every failure of the library. The text is for a person, and may change between releases."""


class UsageError(GpuError, ValueError):
    """A wrong argument or call."""


class SubscriptError(UsageError, IndexError):
    """A subscript, or a value for one, that does not fit the array."""


class OutOfMemoryError(GpuError, MemoryError):
    """No room for `requested` bytes, where `room` could have been had. The device goes on working."""

    requested: int
    room: int


class DriverError(GpuError, RuntimeError):
    """The driver's function `call` gave the status `code`."""

    call: str
    code: int


class UnavailableError(GpuError, RuntimeError):
    """A required device did not open, or lacks the feature."""


class CompileError(GpuError, RuntimeError):
    """A kernel did not compile."""


class FileError(GpuError, OSError):
    """A file could not be read or written, or is damaged."""


class FaultError(GpuError, RuntimeError):
    """A kernel went wrong while it ran. It is raised by a later download or sync."""
