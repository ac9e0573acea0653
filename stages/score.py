"""Score every configuration, log each as an MLflow run, and gather what the report needs."""

from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ardiff.core.errors import exit_on_user_error
from ardiff.core.files import hash_values, read_json, write_json
from ardiff.core.parts import HERE, users_errors
from ardiff.decoding.job import subset
from ardiff.metrics.diagnostics import collapse, diagnose
from ardiff.pipeline import workspace
from ardiff.pipeline.baselines import score_baselines
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.dvc_views import write_views
from ardiff.pipeline.scoring import (
    judging_as_planned,
    metric_values,
    remembered,
    score_outputs,
    taught_targets,
)
from ardiff.pipeline.scoring_jobs import Cell, ModelFacts, ScoreJob
from ardiff.pipeline.workspace import DATA, OUTPUTS, POOLS, SCORES, TRAINING, read_plan
from ardiff.reading.examples import LEAKED, Example, read_split
from ardiff.results import runs
from ardiff.results.grids import Grid
from ardiff.results.pools import read_pools
from ardiff.results.provenance import here
from ardiff.results.scores import Dataset, Result, Results, Sample, Teacher, TrainedModel, Trajectory
from ardiff.results.statistics import write_arrays
from ardiff.tracking import export
from ardiff.tracking.models import LoggedModel
from ardiff.tracking.scores import log_baseline, log_result, log_trial, training_run
from ardiff.tracking.step_curves import log_step_curves
from ardiff.tracking.tracker import Tracker, explained_failures
from ardiff.training.history import TrainingSummary
from ardiff.training.job import TrainJob

SAMPLES, LOSS_POINTS = 5, 200


@cache
def examples(dataset: str, split: str) -> list[Example]:
    return list(read_split(DATA / dataset, split))


def describe_dataset(job: ScoreJob, name: str) -> Dataset:
    summary = read_json(DATA / name / "summary.json")
    facts = {key: summary[key] for key in ("title", "synthetic", "complete", "sizes")}
    tallies = read_json(workspace.TOKENS / name / "summary.json")["splits"]
    facts["cut_rates"] = {
        split: 100 * each["sources_cut"] / each["sources"] for split, each in tallies.items()
    }
    facts["cuts"] = {key: n for key, n in tallies["train"].items() if key.startswith(("sources", "targets"))}
    facts |= {"leaked": summary["dropped"]["train"].get(LEAKED, 0), "overlap": summary["overlap"]}
    digest = workspace.hash_splits(name)
    return Dataset(
        corpus=job.corpora[name], data_hash=digest, mbr_utility=job.mbr[name].utility.name, **facts
    )


def logged_grid(tracker: Tracker, name: str, grid: Grid, dataset: Dataset) -> Grid:
    """With the runs of each trial's training and validation."""
    points = []
    for point in grid.points:
        trials = []
        for trial, validation in zip(point.trials, point.validations, strict=True):
            job, summary = (
                read_plan(TrainJob, f"train/{trial.model}"),
                TrainingSummary.read(TRAINING / trial.model),
            )
            trained = training_run(tracker, trial.model, job, summary, dataset.data_hash)
            about = {"dataset": job.dataset, "model": name, "seed": trial.seed}
            run_id = log_trial(tracker, about, point, validation, trained, dataset)
            trials.append(trial.model_copy(update={"run_id": run_id, "training_run_id": trained}))
        points.append(point.model_copy(update={"trials": trials}))
    return grid.model_copy(update={"points": points})


def describe_model(
    tracker: Tracker, name: str, facts: ModelFacts, datasets: dict[str, Dataset]
) -> TrainedModel:
    job, summary = read_plan(TrainJob, f"train/{name}"), TrainingSummary.read(TRAINING / name)
    architecture, history = job.architecture, summary.history
    # First, so that a training which MLflow lacks is filled in under its trial's name.
    grid = (
        logged_grid(tracker, name, summary.grid, datasets[job.dataset])
        if summary.grid and not facts.repeats
        else None
    )
    per_process = -(-job.training.batch_size // summary.processes)
    accumulation = -(
        -per_process // (summary.micro_batch_size or job.training.micro_batch_size or per_process)
    )
    teacher = (
        None
        if job.distillation is None
        else Teacher(
            model=str(job.teacher),
            outputs=job.distillation.outputs,
            weights=job.distillation.weights,
            decoding_seconds=summary.distillation_seconds,
            provenance=summary.distillation_provenance,
        )
    )
    thinned = history.points[::-1][:: 1 + len(history.points) // LOSS_POINTS][::-1]
    return TrainedModel(
        **architecture.model_dump(
            include={"noise_schedule", "timestep_function", "source_length", "target_length"}
        ),
        **summary.model_dump(include={"parameters", "vocab_size", "hardware", "cut_rate", "cuts"}),
        **facts.model_dump(include={"label", "repeats", "seen", "noise"}),
        family=architecture.family.name,
        options=architecture.family.settings,
        anchor=architecture.anchor,
        network=architecture.network.model_dump(exclude=set(facts.unused_network_keys))
        | summary.checkpoint_shape,
        checkpoint=architecture.checkpoint.name if architecture.checkpoint else None,
        start=job.continues,
        dataset=job.dataset,
        teacher=teacher,
        seed=job.seed,
        imported=bool(job.imported),
        training={} if job.imported else job.training.model_dump() | {"accumulation": accumulation},
        training_seconds=None if job.imported else history.seconds,
        provenance=history.provenance,
        curve=[{"step": point.step, **point.metrics} for point in history.validations()],
        losses=[{"step": point.step, "loss": point.metrics["loss"]} for point in thinned],
        run_id=training_run(tracker, name, job, summary, datasets[job.dataset].data_hash),
        grid=grid,
    )


def evaluate(
    job: ScoreJob, cell: Cell, model: TrainedModel, code: str, folder: Path
) -> tuple[Result, dict[str, Any]]:
    pool, settings = cell.pool, job.scoring[model.dataset]
    everything = examples(model.dataset, pool.split)
    # Files are in the order of the split, and statistics in that of the subsets, which pairs their rows.
    order = subset(len(everything), pool.sources)
    lines = (folder / f"{cell.name}.txt").read_bytes().decode().split("\n")[:-1]
    by_index = dict(zip(sorted(order), lines, strict=True))
    outputs, references = [by_index[i] for i in order], [everything[i].references for i in order]
    pools = None
    if "diversity" in cell.kinds:
        read = dict(zip(sorted(order), read_pools(POOLS / cell.model / f"{pool.name}.jsonl"), strict=True))
        pools = [read[i][: cell.k] for i in order]
    sources = [everything[i].source for i in order]
    taught = taught_targets(DATA / model.dataset)
    key = hash_values(code, settings.model_dump(), outputs, references, sources, pools, taught)
    record = workspace.work_folder("score") / f"{key}.npz"
    scores, statistics = remembered(
        record, lambda: score_outputs(outputs, references, pools, settings, key, sources, taught)
    )
    index = read_json(POOLS / cell.model / "index.json")
    decoding, passes = index["seconds"][pool.name], index.get("passes", {}).get(pool.name)
    selection = read_json(folder / "seconds.json")[cell.stem] if cell.k > 1 else 0
    steps = pool.request.steps
    nfe = round(sum(passes[: cell.k]), 3) if passes else steps and steps * cell.k
    result = Result(
        name=cell.name,
        kinds=cell.kinds,
        dataset=model.dataset,
        split=pool.split,
        model=cell.model,
        sampler=pool.request.sampler.name,
        sampler_label=cell.sampler_label,
        variant=cell.variant,
        steps=steps,
        all_steps=cell.all_steps,
        k=cell.k,
        nfe=nfe and nfe + cell.k * bool(cell.reranker),  # a reranker reads each candidate in one pass
        n=len(order),
        seconds=(decoding + selection) * cell.k / pool.k,
        hardware="; ".join(index["hardware"]),
        provenance=index.get("provenance", {}).get(pool.name, []),
        pool=pool.k,
        scores=scores,
        samples=[
            Sample(source=everything[i].source, reference=everything[i].references[0], output=by_index[i])
            for i in order[:SAMPLES]
        ],
        withheld=False,
        run_id="",
        **diagnose(outputs, references),
        **collapse(outputs, references),
    )
    return result, statistics


def score() -> None:
    with explained_failures(), users_errors(HERE):
        write_scores(read_plan(ScoreJob, "score"), OUTPUTS, SCORES)


@judging_as_planned()
def write_scores(job: ScoreJob, outputs: Path, folder: Path) -> None:
    code, tracker, job = current_code("score"), Tracker(workspace.home(), job.preset), job.decided()
    datasets = {name: describe_dataset(job, name) for name in job.corpora}
    models = {name: describe_model(tracker, name, facts, datasets) for name, facts in job.models.items()}
    logged = {
        name: LoggedModel(tracker, model.run_id, saved, workspace.planned(f"generate/{name}"))
        for name, model in models.items()
        if (saved := workspace.MODELS / name).is_dir()  # `dvc pull` may have fetched only its scores
    }
    indexes = {name: read_json(path) for name in models if (path := POOLS / name / "index.json").exists()}
    results = []
    statistics: dict[str, Any] = {}
    for cell in tqdm(job.cells, "score", unit=" configurations", delay=2):
        model = models[cell.model]
        result, arrays = evaluate(job, cell, model, code, outputs)
        values, decoding = metric_values(result.scores), cell.pool.request.settings
        decoding |= {"reranker": cell.reranker} if cell.reranker else {}
        run_id = log_result(tracker, result, values, decoding, model, datasets[model.dataset])
        results.append(result.model_copy(update={"run_id": run_id}))
        if cell.model in logged:
            logged[cell.model].add_scores(results[-1], values, decoding, datasets[model.dataset])
        statistics |= arrays
    log_step_curves(tracker, [result.run_id for result in results])
    baselines = []
    for baseline, arrays in score_baselines(results, job, code):
        run_id = log_baseline(tracker, baseline, metric_values(baseline.scores), datasets[baseline.dataset])
        baselines.append(baseline.model_copy(update={"run_id": run_id}))
        statistics |= arrays
    gathered = Results(
        baselines=baselines,
        comparisons=job.comparisons,
        preset=job.preset,
        hardware="; ".join(sorted({name for index in indexes.values() for name in index["hardware"]})),
        provenance=here(),
        experiment_id=tracker.experiment_id,
        datasets=datasets,
        models=models,
        results=results,
        trajectories=[
            Trajectory(model=name, run_id=models[name].run_id, **path)
            for name, index in indexes.items()
            for path in index["trajectories"]
        ],
    )
    write_arrays(folder / "statistics.npz", statistics)
    write_json(folder / "results.json", gathered.model_dump())
    write_json(folder / "metrics.json", {result.name: metric_values(result.scores) for result in results})
    # For `ardiff publish`, since `dvc pull` fetches no MLflow store.
    write_json(folder / runs.FILE, export.export_runs(tracker, gathered))
    write_views(gathered, folder)


if __name__ == "__main__":
    with exit_on_user_error():
        score()
