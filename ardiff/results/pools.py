"""Candidate pools as JSON Lines: one {"candidates": [...]} for each source."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.files import check_format
from ardiff.core.limits import MAX_CANDIDATES, MAX_LINE_CHARACTERS
from ardiff.reading.lines import iter_lines
from ardiff.results.pool_writing import FORMAT

MAX_POOL_CHARACTERS = 10 * MAX_LINE_CHARACTERS
_OPENS_A_LIST_OF_POOLS = re.compile(r"\s*\[\s*(\{|$)")
_REMEDY = 'Write each pool on one line, as {"candidates": ["first text", "second text"]}.'


def read_pools(path: Path, at_least: int = 1) -> Iterator[list[str]]:
    """Stream the pools of a file, each of which must hold `at_least` candidates. Blank lines are skipped."""
    for number, line in enumerate(iter_lines(path, longest=MAX_POOL_CHARACTERS), 1):
        if line.strip():
            yield _parse(line, f"{path}, line {number}", at_least)


def _parse(line: str, where: str, at_least: int) -> list[str]:
    if _OPENS_A_LIST_OF_POOLS.match(line):
        raise UserError(f"{where}: this is one JSON list. Write one pool per line, as jq -c '.[]' FILE does.")
    try:
        content = json.loads(line, strict=False)  # a raw tab in a string is unambiguous
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise UserError(f"{where}: not valid JSON ({cause}). {_REMEDY}") from None
    if isinstance(content, dict) and "format" in content:
        _check_version(content["format"], where)
    pool = content.get("candidates") if isinstance(content, dict) else None
    if not isinstance(pool, list) or not pool:
        raise UserError(f'{where}: there is no list of texts under "candidates". {_REMEDY}')
    if len(pool) > MAX_CANDIDATES:
        raise UserError(
            f"{where}: {len(pool):,} candidates, over the limit of {MAX_CANDIDATES:,}. Keep fewer."
        )
    for place, candidate in enumerate(pool, 1):
        if not isinstance(candidate, str):
            raise UserError(f"{where}: candidate {place} is not text. Put it in double quotes.")
    if len(pool) < at_least:
        raise UserError(
            f"{where}: {at_least} candidates are needed, but the pool has {len(pool)}. "
            "Ask for fewer, or generate more."
        )
    return pool


def _check_version(version: object, where: str) -> None:
    if version == FORMAT:  # also as 1.0, which a table library may write
        return
    if type(version) is not int:
        raise UserError(f'{where}: "format" should be the number {FORMAT}. Correct it, or leave it out.')
    check_format({"format": version}, FORMAT, where)
