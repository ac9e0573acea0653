"""`ardiff mbr`: choose one output from each pool of candidates."""

from collections.abc import Iterable
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ardiff.cli.part_options import SetOption, part_settings
from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_CANDIDATES

if TYPE_CHECKING:
    from ardiff.mbr.utility import Utility


def mbr(
    pool: Annotated[
        Path, typer.Argument(metavar="POOL.jsonl", help='One {"candidates": [...]} line for each source.')
    ],
    utility: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="bleu, chrf, rouge, release-bleu (the paper's authors'), or your own in parts/utilities/.",
        ),
    ] = "bleu",
    settings: SetOption = None,
    k: Annotated[
        int | None, typer.Option("--k", metavar="K", help="Use only the first K candidates. Default: all.")
    ] = None,
    reranker: Annotated[
        Path | None,
        typer.Option(metavar="MODEL_DIR", help="A Transformer that picks each winner, in place of MBR."),
    ] = None,
    source: Annotated[
        Path | None, typer.Option(help="For --reranker: each pool's source, one a line.")
    ] = None,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Compare the candidates with their subword marks and the like.")
    ] = False,
) -> None:
    """Print each pool's minimum Bayes risk winner: the candidate that the others agree with most."""
    if k is not None and not 1 <= k <= MAX_CANDIDATES:
        raise UserError(f"--k must be from 1 to {MAX_CANDIDATES:,}, not {k}.")
    if (reranker is None) != (source is None):
        raise UserError("--reranker and --source belong together. Give both, or neither.")
    if reranker and (settings or utility != "bleu"):
        raise UserError("--reranker takes the place of a utility. Drop --utility and --set.")

    from ardiff.core.parts import find_at
    from ardiff.core.text import one_line
    from ardiff.mbr.utility import Utility
    from ardiff.results.pools import read_pools

    chosen = find_at(Utility, utility, "--utility").parse(part_settings(settings), f"--utility {utility}")
    # Nothing is printed until every line has proved good, so that an error leaves no short output behind.
    if reranker and source:
        winners = _reranked([each[:k] for each in read_pools(pool, k or 1)], reranker, source)
    else:
        winners = _selected(read_pools(pool, k or 1), k, chosen, verbatim)
    if not winners:
        raise UserError(f"{pool} holds no pools. Check the path.")
    print("\n".join(map(one_line, winners)))


def _selected(pools: Iterable[list[str]], k: int | None, utility: "Utility", verbatim: bool) -> list[str]:
    """Chosen by their cleaned text, since padding would agree with padding, and returned as written."""
    from ardiff.mbr.selection import select
    from ardiff.metrics.cleaning import cleaner, sampling

    pools, sample = sampling(pool[:k] for pool in pools)
    clean, _ = cleaner([] if verbatim else sample)
    first, second = tee((pool, list(map(clean, pool))) for pool in pools)
    winners = select((plain for _, plain in first), None, utility)
    return [pool[plain.index(winner)] for (winner,), (pool, plain) in zip(winners, second, strict=True)]


def _reranked(pools: list[list[str]], model_dir: Path, source: Path) -> list[str]:
    from ardiff.decoding.generator import Generator
    from ardiff.reading.lines import read_lines

    if len(sources := read_lines(source)) != len(pools):
        raise UserError(
            f"{source} has {len(sources):,} lines for {len(pools):,} pools. Give each pool a line."
        )
    reranker = Generator.open(model_dir, "auto").reranker()
    return [reranker.winners(text, pool, [len(pool)])[0] for text, pool in zip(sources, pools, strict=True)]
