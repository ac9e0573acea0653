"""From the experiments of params.yaml to the pools that each model has to decode."""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from ardiff.core.errors import UserError, suggest
from ardiff.core.parts import Choice, find_at
from ardiff.decoding.job import PoolJob
from ardiff.decoding.scored import ScoredDecoding
from ardiff.models.interfaces import ContinuousTime, Denoiser, TextScorer
from ardiff.models.request import Request
from ardiff.models.sampler import Sampler, built_in_samplers, make_request
from ardiff.pipeline.checks import check_decoding, refuse, split_named
from ardiff.pipeline.params import ExperimentEntry
from ardiff.pipeline.resolved_models import Roster
from ardiff.pipeline.scoring_jobs import Picking
from ardiff.pipeline.variants import Point
from ardiff.pipeline.workspace import MARK, PARAMS
from ardiff.results.scores import Kind

_TRAJECTORIES = 3


def _variant(request: Request, usual: dict[str, Any], key: str) -> str | None:
    """How a request differs from the model's usual settings. This becomes part of a file's name."""
    changes = [
        f"{name}={value if isinstance(value, str) else str(value).lower()}"
        for name, value in request.settings.items()
        if value != usual.get(name)
    ]
    if unsafe := [change for change in changes if not re.fullmatch(r"[\w.=+-]{1,60}", change)]:
        refuse(key, f"{unsafe[0]} cannot name a result. Set it under the model's own decoding.")
    return ",".join(changes) or None


class PoolPlan:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        # By model and pool name: the pool at its largest k, and by reranker the kinds that ask for each k.
        self.pools: dict[str, dict[str, PoolJob]] = {name: {} for name in roster.entries}
        self.trajectories: dict[str, dict[str, PoolJob]] = {name: {} for name in roster.entries}
        self.kinds: dict[tuple[str, str], dict[str | None, dict[int, set[Kind]]]] = defaultdict(dict)
        self.comparisons: dict[str, list[str]] = {}  # by experiment: the names of its rows
        # By model, and whether its experiment is a main one.
        self._first: dict[tuple[str, bool], PoolJob] = {}
        for name, experiment in roster.params.experiments.items():
            self._check_reranker(f"experiments.{name}.reranker", experiment)
            for model, job in self._expand(f"experiments.{name}", experiment):
                self._add(model, job, name, experiment)
        if not self.kinds:
            refuse("experiments", "nothing is scored. Add an experiment of kind main.")

    def _first_row(self, model: str) -> PoolJob | None:
        """Of the model's first main experiment, or else of any other."""
        return self._first.get((model, True)) or self._first.get((model, False))

    def validation(self, model: str, point: Point) -> PoolJob:
        """What a grid's point is judged by: its model's first row, on validation data."""
        if not (job := self._first_row(model)):
            blueprint = self.roster.blueprints[model]
            steps = min(blueprint.family.default_steps, blueprint.family.most_steps(blueprint) or 1)
            request = make_request(blueprint, None, steps, self.roster.decoding[model])
            job = PoolJob(split="valid", sources=None, request=request, k=1)
        return job.model_copy(update={"split": "valid", "variant": point.variant})

    def add_trial(self, trial: str, job: PoolJob) -> None:
        self.pools[trial][job.name] = job
        self._first.setdefault((trial, True), job)

    def scored(self, model: str) -> ScoredDecoding:
        blueprint, given = self.roster.blueprints[model], self.roster.decoding[model]
        job = self._first_row(model)
        request = job.request if job else make_request(blueprint, None, 1, given)
        return ScoredDecoding(
            family=blueprint.architecture.family.name,
            sampler=request.sampler.name,
            steps=request.steps if job else None,
            k=job.k if job else 1,
            utility=self.roster.params.datasets[self.roster.entries[model].dataset].mbr.utility,
            settings=request.settings,
            given=given,
        )

    def _check_reranker(self, key: str, experiment: ExperimentEntry) -> None:
        if (name := experiment.reranker) is None:
            return
        blueprints = self.roster.blueprints
        if name not in blueprints:
            refuse(key, f"there is no model '{name}'. {suggest(name, blueprints)}")
        if not issubclass(blueprints[name].family, TextScorer):
            family = blueprints[name].architecture.family.name
            refuse(key, f"{name} is of the {family} family, which cannot rerank. Name a transformer.")
        if experiment.kind == "trajectory" or max(experiment.k) == 1:
            refuse(key, "this experiment has no candidates to pick from. Raise k, or remove the reranker.")

    def _models(self, key: str, experiment: ExperimentEntry) -> list[str]:
        entries = self.roster.entries
        originals = [name for name, entry in entries.items() if not entry.repeats and MARK not in name]
        chosen = []
        for pattern in experiment.models:
            if not (matches := [name for name in originals if fnmatchcase(name, pattern)]):
                refuse(f"{key}.models", f"no model matches '{pattern}'. {suggest(pattern, originals)}")
            chosen += matches
        chosen = list(dict.fromkeys(chosen))
        if experiment.kind == "compare":
            self._check_comparable(f"{key}.models", chosen)
        if experiment.kind in ("main", "compare"):
            chosen += [name for name, entry in entries.items() if entry.repeats in chosen]
        return chosen

    def _check_comparable(self, key: str, models: list[str]) -> None:
        (first, *others), entries = models, self.roster.entries
        if not others:
            refuse(key, f"kind compare sets other models against the first, but has only {first}. Add one.")
        for other in others:
            if (theirs := entries[other].dataset) != (ours := entries[first].dataset):
                refuse(
                    key,
                    f"{first} is a model of {ours} and {other} of {theirs}, so their scores do not compare. "
                    "Name models of one data set.",
                )

    def _steps(self, experiment: ExperimentEntry, model: str) -> list[int]:
        blueprint = self.roster.blueprints[model]
        most = blueprint.family.most_steps(blueprint) or 1
        if experiment.kind == "compare" and "steps" not in experiment.model_fields_set:
            return [min(blueprint.family.default_steps, most)]
        return [most if steps == "all" else steps for steps in experiment.steps]

    def _samplers(self, key: str, experiment: ExperimentEntry, model: str) -> list[Choice]:
        family = self.roster.blueprints[model].family
        diffuses = issubclass(family, Denoiser | ContinuousTime)
        if experiment.kind in ("samplers", "anchors") and not diffuses:
            refuse(f"{key}.models", f"kind {experiment.kind} is for diffusion models. Remove {model}.")
        suited = []
        for choice in experiment.samplers or [Choice(name=family.default_sampler)]:
            if issubclass(family, find_at(Sampler, choice.name, PARAMS, key, "samplers").needs):
                suited.append(choice)
        if not suited:
            refuse(
                f"{key}.samplers", f"none suits {model}. Add one of: {', '.join(built_in_samplers(family))}."
            )
        return suited

    def _splits(self, key: str, experiment: ExperimentEntry, model: str) -> list[str]:
        dataset = self.roster.params.datasets[self.roster.entries[model].dataset]
        if experiment.kind == "main" and "split" not in experiment.model_fields_set:
            return ["test", *dataset.corpus.further_splits]
        return [split_named(experiment.split, dataset.corpus, f"{key}.split")]

    def _expand(self, key: str, experiment: ExperimentEntry) -> Iterator[tuple[str, PoolJob]]:
        if experiment.kind == "diversity" and min(experiment.k) < 2:
            refuse(f"{key}.k", "Self-BLEU needs at least 2 candidates. The paper has 10.")
        sources = experiment.sources or (_TRAJECTORIES if experiment.kind == "trajectory" else None)
        trials = [
            dict(zip(experiment.decoding, values, strict=True))
            for values in product(*experiment.decoding.values())
        ]
        for trial in trials:
            check_decoding(trial, key, "decoding")
        unused = {choice.name for choice in experiment.samplers or ()}
        for model in self._models(key, experiment):
            blueprint, own = self.roster.blueprints[model], self.roster.decoding[model]
            samplers = self._samplers(key, experiment, model)
            unused -= {choice.name for choice in samplers}
            for sampler, count, trial in product(samplers, self._steps(experiment, model), trials):
                try:
                    request = make_request(blueprint, sampler, count, own | trial, "samplers")
                except UserError as error:
                    refuse(f"{key}.steps" if str(error).startswith("steps") else key, f"{model}: {error}")
                defaults = {
                    name: field.default
                    for name, field in find_at(Sampler, sampler.name, PARAMS).model_fields.items()
                }
                usual = make_request(blueprint, sampler, count, own).settings
                usual |= {name: own.get(name, defaults[name]) for name in sampler.settings}
                if experiment.kind == "compare":  # it pairs rows by variant, whatever is usual for each
                    usual = {name: value for name, value in usual.items() if name not in trial}
                variant = _variant(request, usual, key)
                for split, k in product(self._splits(key, experiment, model), experiment.k):
                    yield model, PoolJob(split=split, sources=sources, request=request, k=k, variant=variant)
        if unused:
            refuse(f"{key}.samplers", f"none of its models has the sampler '{min(unused)}'. Remove it.")

    def _add(self, model: str, job: PoolJob, name: str, experiment: ExperimentEntry) -> None:
        if experiment.kind == "trajectory":
            self.trajectories[model][job.name] = job
            return
        reranker = experiment.reranker if job.k > 1 else None
        if not reranker:
            self._first.setdefault((model, experiment.kind == "main"), job)
        kinds = self.kinds[model, job.name].setdefault(reranker, defaultdict(set))[job.k]
        kinds.add(experiment.kind)
        if experiment.kind == "compare":
            kinds.add("main")  # so that the report has every metric and the outputs behind a verdict
            row = Picking(model=model, pool=job, reranker=reranker).row(job.k)
            self.comparisons.setdefault(name, []).append(row)
        self.pools[model][job.name] = max(job, self.pools[model].get(job.name, job), key=lambda pool: pool.k)
