"""Pick each source's winner, for every k that a pool serves."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from ardiff.core.errors import exit_on_user_error
from ardiff.core.files import hash_files, hash_model, hash_values, read_json, write_json, write_text
from ardiff.core.parts import HERE, users_errors
from ardiff.decoding.job import subset
from ardiff.mbr.selection import select
from ardiff.mbr.utility import Utility
from ardiff.pipeline import workspace
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.own_files import clear_outputs
from ardiff.pipeline.runtime import Context
from ardiff.pipeline.scoring_jobs import RerankJob, Selection
from ardiff.pipeline.stage_list import refuse_unfinished
from ardiff.pipeline.workspace import DATA, MODELS, OUTPUTS, PARAMS, PLAN, POOLS, read_plan
from ardiff.reading.examples import read_split
from ardiff.results.pools import read_pools


def _sources(selection: Selection) -> list[str]:
    """Those of a pool's lines."""
    dataset, pool = read_json(PLAN / f"decode/{selection.model}.json")["dataset"], selection.pool
    examples = list(read_split(DATA / dataset, pool.split))
    return [examples[i].source for i in sorted(subset(len(examples), pool.sources))]


def _winners(selection: Selection, pools: Iterator[list[str]]) -> Iterable[Sequence[str]]:
    """Each source's, for each k. They are worked out as they are read."""
    if selection.reranker:
        # Only a reranker needs torch, which is slow to import.
        from ardiff.decoding.reranking import Reranker
        from ardiff.models.storage import load_model
        from ardiff.nn.devices import pick_device

        device = pick_device(read_plan(Context, "context").runtime.device)
        reranker = Reranker(*load_model(MODELS / selection.reranker, device, HERE))
        pairs = zip(_sources(selection), pools, strict=True)
        return (reranker.winners(source, pool, selection.ks) for source, pool in pairs)
    if selection.pool.ranked:
        return (pool[:1] for pool in pools)
    return select(pools, selection.ks, Utility.chosen(selection.mbr.utility, PARAMS))


def choose(selection: Selection, pools: Path, record: Path) -> None:
    chosen, began = _winners(selection, read_pools(pools)), time.perf_counter()
    with pools.open("rb") as lines:
        rows = list(tqdm(chosen, pools.stem, sum(1 for _ in lines), unit=" sources", delay=2, leave=False))
    seconds = (time.perf_counter() - began) * selection.pool.k / max(selection.ks)  # as for the whole pool
    write_json(record, {"seconds": seconds, "winners": list(zip(*rows, strict=True))})


def rerank() -> None:
    refuse_unfinished()
    with users_errors(HERE):
        write_winners(read_plan(RerankJob, "rerank").selections, OUTPUTS)


def write_winners(selections: list[Selection], folder: Path) -> None:
    code, seconds = current_code("rerank"), {}
    clear_outputs(folder)
    for selection in tqdm([each for each in selections if each.holds()], "rerank", unit=" pools", delay=2):
        name, pools = selection.stem, POOLS / selection.model / f"{selection.pool.name}.jsonl"
        # DVC notices a new reranker through its index in out/pools, which holds a hash of its weights.
        judged = (hash_model(MODELS / selection.reranker), _sources(selection)) if selection.reranker else ()
        record = workspace.work_folder("rerank") / hash_values(
            code, selection.model_dump(), hash_files(pools), *judged
        )
        if not record.exists():
            choose(selection, pools, record)
        chosen = read_json(record)
        seconds[name] = chosen["seconds"]
        for k, winners in zip(selection.ks, chosen["winners"], strict=True):
            write_text(folder / f"{name}-k{k}.txt", "".join(f"{winner}\n" for winner in winners))
    write_json(folder / "seconds.json", seconds)


if __name__ == "__main__":
    with exit_on_user_error():
        rerank()
