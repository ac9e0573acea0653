"""One source from several columns, such as a system prompt, a context and a question."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ardiff.reading.column_names import (
    CONTEXTS,
    DOCUMENTS,
    HISTORIES,
    INPUTS,
    INSTRUCTIONS,
    REQUESTS,
    SYSTEM,
    stem,
)

# Many data sets add the whole example under these names, filled into a template with its answer.
RENDERED = ("prompt", "text")


@lru_cache(maxsize=256)
def source_parts(main: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """The columns among `names` that make up the source whose main column is `main`, in their order."""
    opening, requests, inputs = (
        [name for name in kind if name in names] for kind in ((*SYSTEM, *HISTORIES), REQUESTS, INPUTS)
    )
    background = [name for name in names if _is_context(name) or (requests and stem(name) in DOCUMENTS)]
    asked = [*requests, *inputs] if requests else []
    if main in names and main not in (*opening, *background):
        asked.append(main)
    # An instruction speaks of the text after it, and a question of the text before it.
    rest = [*asked, *background] if {*requests} & {*INSTRUCTIONS} else [*background, *asked]
    return tuple(dict.fromkeys([*opening, *rest]))


def is_preamble(name: str) -> bool:
    return name in SYSTEM or _is_context(name)


def without_renderings(parts: Mapping[str, str], main: str) -> dict[str, str]:
    """A column that repeats the request in full adds nothing to the source, and may give its target away."""

    def is_rendering(name: str) -> bool:
        cores = (text for other, text in parts.items() if other != name and other in (main, *REQUESTS))
        held = (core for core in cores if core in parts[name])
        return any(re.search(rf"(?<!\w){re.escape(core[:200])}", parts[name]) for core in held)

    return {
        name: parts[name] for name in parts if name == main or name not in RENDERED or not is_rendering(name)
    }


def keeps_end(parts: Mapping[str, str]) -> bool:
    """Whether more stands before the part that must not be lost than after it."""
    names, lengths = list(parts), list(map(len, parts.values()))
    needed = [name for name in names if name in REQUESTS] or [name for name in names if not is_preamble(name)]
    if not needed:
        return False
    position = names.index(needed[0])
    spare_end = lengths[position if needed[0] in DOCUMENTS else position + 1 :]
    return sum(lengths[:position]) > sum(spare_end)


def _is_context(name: str) -> bool:
    return stem(name.partition(".")[0]) in CONTEXTS
