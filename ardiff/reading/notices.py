"""Saying how an ambiguous file was read."""

from functools import cache

from ardiff.core.errors import warn


@cache
def warn_once(message: str) -> None:
    """A command reads a file several times, and should say each thing once."""
    warn(message)
