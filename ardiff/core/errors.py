"""Mistakes that a user can mend, and how commands show them."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message names the file, line or key, and the remedy."""


class Paused(Exception):
    """The work was saved and stopped before its end, and the same command goes on from there."""

    EXIT_STATUS = 75  # by convention, a temporary failure that is worth trying again
    ADVICE = " Run the same command again to go on."


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid choice, or else all of them."""
    choices = list(choices)
    nearest = get_close_matches(str(word), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Turn mistakes and file-system failures into one message and a non-zero exit."""
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except Paused as pause:
        print(f"paused: {pause}{Paused.ADVICE}", file=sys.stderr)
        sys.exit(Paused.EXIT_STATUS)
    except BrokenPipeError:
        # The reader left, as `| head` does; keep the interpreter's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = " Free some disk space and run the command again; saved work is intact." if full else ""
        sys.exit(f"error: {where}{error.strerror or error}.{remedy}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
