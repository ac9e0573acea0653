"""Decode one model's candidate pools."""

import sys
from contextlib import suppress
from functools import cache

from ardiff.core.errors import UserError, exit_on_user_error
from ardiff.core.files import hash_files, hash_model, hash_values, read_json, write_json
from ardiff.core.parts import HERE, module_name, users_errors
from ardiff.decoding.candidates import CandidateMaker
from ardiff.decoding.job import DecodeJob, PoolJob, subset
from ardiff.decoding.journal import Journal, fill
from ardiff.decoding.trajectories import trace
from ardiff.models.storage import load_model
from ardiff.nn.devices import pick_device, pick_precision, tune_process
from ardiff.nn.graphs import cuda_graphs
from ardiff.pipeline import workspace
from ardiff.pipeline.code_lists import CodeList, current_code
from ardiff.pipeline.fingerprints import checkpoints_of, decoding_of
from ardiff.pipeline.launch import end_with_launcher, is_worker, launch, place
from ardiff.pipeline.own_files import clear_pools
from ardiff.pipeline.runtime import Runtime
from ardiff.pipeline.stage_list import is_gone
from ardiff.pipeline.workspace import DATA, MODELS, POOLS, TRAINING, read_context, read_plan
from ardiff.reading.examples import Example, read_split
from ardiff.results.pool_writing import FORMAT, write_pools
from ardiff.training.checkpoint_files import drop_large


def _hash_pools(name: str) -> str:
    return hash_files(*sorted((POOLS / name).glob("*.jsonl")))


def _is_done(name: str) -> bool:
    """DVC also runs this stage when the model gains seeds. Pools from another host come with no journal."""
    with suppress(FileNotFoundError, UserError):
        index = read_json(POOLS / name / "index.json")
        return bool([index.get("fingerprint"), index.get("pools")] == [decoding_of(name), _hash_pools(name)])
    return False


def decode(name: str) -> None:
    # Only now has DVC recorded the model, so that a kill can no longer make it train again.
    if not is_worker() and (summary := TRAINING / name / "summary.json").is_file():
        drop_large(checkpoints_of(name, read_json(summary)["fingerprint"]))
    current_code(f"decode/{name}")
    if _is_done(name):
        return
    runtime = read_context().runtime
    with users_errors(HERE), cuda_graphs(runtime.cuda_graphs):
        _decode(name, runtime)


def _decode(name: str, runtime: Runtime) -> None:
    job = read_plan(DecodeJob, f"decode/{name}")
    tune_process()
    device = pick_device(runtime.device)
    load = cache(lambda: load_model(MODELS / name, device, HERE))
    splits = cache(lambda split: list(read_split(DATA / job.dataset, split)))
    weights = hash_model(MODELS / name)
    family = workspace.planned(f"train/{name}")["architecture"]["family"]["name"]

    @cache
    def code(sampler: str) -> str:
        """Without the job's other samplers, so that adding one decodes nothing again."""
        return CodeList.of(
            "decode", [module_name("families", family), module_name("samplers", sampler)]
        ).digest

    def examples(pool: PoolJob) -> list[Example]:
        """In the order of the split."""
        return [splits(pool.split)[i] for i in sorted(subset(len(splits(pool.split)), pool.sources))]

    def sources(pool: PoolJob) -> list[str]:
        return [example.source for example in examples(pool)]

    def journal(pool: PoolJob) -> Journal:
        precision = pick_precision(pool.request.precision, device)
        key = hash_values(
            weights,
            code(pool.request.sampler.name),
            pool.request.model_dump(),
            precision,
            pool.k if pool.ranked else None,
        )
        return Journal(workspace.work_folder("decode") / f"{name}-{key}.db")

    def unfinished() -> list[PoolJob]:
        return [pool for pool in job.pools if not journal(pool).has(sources(pool), pool.k)]

    if is_worker():
        end_with_launcher()
    elif runtime.processes > 1 and unfinished():
        launch("stages.decode", name, runtime.model_copy(update={"nodes": 1}))
    for pool in unfinished():
        maker = CandidateMaker(*load(), pool.request)
        fill(journal(pool), maker, sources(pool), pool.k, f"decode {name} {pool.name}", *place())
    if is_worker():
        return

    clear_pools(POOLS / name)
    seconds, passes, trajectories = {}, {}, []
    for pool in job.pools:
        write_pools(POOLS / name / f"{pool.name}.jsonl", journal(pool).pools(sources(pool), pool.k))
        seconds[pool.name] = journal(pool).seconds(sources(pool), pool.k)
        passes[pool.name] = journal(pool).passes(sources(pool), pool.k)
    for pool in job.trajectories:
        maker = CandidateMaker(*load(), pool.request)
        trajectories += [trace(maker, example) for example in examples(pool)]
    made = {pool.name: [each.model_dump() for each in journal(pool).provenance()] for pool in job.pools}
    hardware = sorted({each["hardware"] for works in made.values() for each in works})
    index = {"format": FORMAT, "hardware": hardware, "seconds": seconds, "trajectories": trajectories}
    index |= {
        "passes": passes,
        "provenance": made,
        "fingerprint": decoding_of(name),
        "pools": _hash_pools(name),
    }
    write_json(POOLS / name / "index.json", index)


if __name__ == "__main__":
    with exit_on_user_error():
        if not is_gone("decode", sys.argv[1]):
            decode(sys.argv[1])
