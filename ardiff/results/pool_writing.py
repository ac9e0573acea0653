"""Writing candidate pools. It is apart from reading them, so that mending a reader decodes nothing again."""

import json
from collections.abc import Iterable
from pathlib import Path

from ardiff.core.files import atomic

FORMAT = 1


def write_pools(path: Path, pools: Iterable[list[str]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        for pool in pools:
            print(json.dumps({"format": FORMAT, "candidates": pool}, ensure_ascii=False), file=file)
