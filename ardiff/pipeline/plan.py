"""From params.yaml to one small job for each stage.

A stage depends on its own job and its own code list, not on params.yaml or the whole package. So it
reruns only when something that it uses changes, and mistakes are found before any long stage.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ardiff.core.files import write_json
from ardiff.core.parts import Choice, find, module_name
from ardiff.core.settings import Settings
from ardiff.decoding.job import DecodeJob
from ardiff.decoding.scored import FILE as SCORED
from ardiff.decoding.scored import IN_PLAN
from ardiff.mbr.utility import Utility
from ardiff.models.sampler import Sampler, usual_request
from ardiff.pipeline.checks import hash_inputs, refuse, split_named
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.inputs import refuse_own_outputs
from ardiff.pipeline.noise import sampled_noise
from ardiff.pipeline.params import Params, StudentEntry
from ardiff.pipeline.pool_plan import PoolPlan
from ardiff.pipeline.report_job import ReportJob, published_files
from ardiff.pipeline.resolved_models import Roster
from ardiff.pipeline.runtime import Context
from ardiff.pipeline.scoring_jobs import Cell, ModelFacts, Outside, RerankJob, ScoreJob, Selection
from ardiff.pipeline.workspace import MODELS, PARAMS
from ardiff.training.distillation import DistilJob

_SCORING_LIBRARIES = ("nltk", "regex", "rouge-score", "sacrebleu", "sacremoses")
_TEACHING_STEPS = 20


class Job(NamedTuple):
    settings: Settings
    parts: Iterable[tuple[str, Choice | str | None]] = ()  # those that it looks up, each with its kind
    libraries: Iterable[str] = ()

    def code(self, stage: str) -> CodeList:
        names = ((kind, part.name if isinstance(part, Choice) else part) for kind, part in self.parts if part)
        return CodeList.of(stage, [module_name(kind, name) for kind, name in names], self.libraries)


class Plan:
    def __init__(self, params: Params) -> None:
        refuse_own_outputs(params)
        roster = Roster(params)
        self.params = params = roster.params  # with its lengths fitted
        self.entries, self.blueprints, self.training = roster.entries, roster.blueprints, roster.training
        self.corpus_hashes = {
            name: hash_inputs(dataset.corpus.input_files(), f"datasets.{name}.corpus")
            for name, dataset in params.datasets.items()
        }
        for name, dataset in params.datasets.items():
            Utility.chosen(dataset.mbr.utility, PARAMS, "datasets", name, "mbr", "utility")
        self.scoring = {
            name: dataset.scoring.pinned(PARAMS, "datasets", name, "scoring")
            for name, dataset in params.datasets.items()
        }
        wanted = PoolPlan(roster)
        self.pools, self.trajectories, self._kinds = wanted.pools, wanted.trajectories, wanted.kinds
        self.comparisons = wanted.comparisons
        self.scored = {name: wanted.scored(name) for name in self.entries}
        self.outside = [system for dataset in params.datasets for system in self._outside(dataset)]

    def _outside(self, name: str) -> Iterator[Outside]:
        dataset = self.params.datasets[name]
        models = (model for model, entry in self.entries.items() if entry.dataset == name)
        scored = {pool.split for model in models for pool in self.pools[model].values()}
        for system, given in dataset.outside.items():
            key = f"datasets.{name}.outside.{system}"
            if system in self.entries:
                refuse(key, "a model has this name too. Rename one.")
            for written, file in ({"test": given} if isinstance(given, str) else given).items():
                if (split := split_named(written, dataset.corpus, key)) not in scored:
                    refuse(key, f"no experiment scores a model on {written}, to hold it against. Add one.")
                yield Outside(
                    name=system, dataset=name, split=split, file=file, digest=hash_inputs([Path(file)], key)
                )

    def lesson(self, student: str) -> DistilJob:
        entry = self.entries[student]
        assert isinstance(entry, StudentEntry)
        request = usual_request(self.blueprints[entry.teacher], _TEACHING_STEPS)
        request = request.model_copy(update={"precision": entry.distillation.precision})
        return DistilJob(
            dataset=entry.dataset,
            teacher=entry.teacher,
            request=request if entry.distillation.outputs else None,
            k=entry.distillation.beam if request.ranked and entry.distillation.outputs else 1,
            sources=entry.distillation.sources,
            start=self.training[student].start,
        )

    def _model_jobs(self, model: str) -> Iterator[tuple[str, Job]]:
        job, architecture = self.training[model], self.blueprints[model].architecture
        family = "families", architecture.family
        if job.teacher:
            lesson, teacher = self.lesson(model), self.blueprints[job.teacher].architecture.family
            writes = [("families", teacher), ("samplers", lesson.request.sampler)] if lesson.request else []
            yield f"distil/{model}", Job(lesson, writes)
        # Decoding takes the schedule and the timesteps from the model's folder, as does a model that trains
        # on from one. An import trains nothing.
        trains = [
            ("schedules", architecture.noise_schedule),
            ("timesteps", architecture.timestep_function),
            ("samplers", self.blueprints[model].family.default_sampler),
            ("protocols", job.rouge),
        ]
        yield (
            f"train/{model}",
            Job(job, [family] if job.imported else [family, *trains[2 * bool(job.continues) :]]),
        )
        # Sorted, so that moving a line of params.yaml reruns no decoding.
        pools, paths = (
            [pool for _, pool in sorted(wanted[model].items())] for wanted in (self.pools, self.trajectories)
        )
        samplers = [("samplers", pool.request.sampler) for pool in (*pools, *paths)]
        yield (
            f"decode/{model}",
            Job(DecodeJob(dataset=job.dataset, pools=pools, trajectories=paths), [family, *samplers]),
        )

    def _sweep(self) -> tuple[list[Selection], list[Cell]]:
        selections, cells = [], []
        for model, blueprint in self.blueprints.items():
            mbr = self.params.datasets[self.entries[model].dataset].mbr
            for name, pool in sorted(self.pools[model].items()):
                sampler, steps = pool.request.sampler.name, pool.request.steps
                label = find(Sampler, sampler).label or sampler
                whole = steps is not None and steps == blueprint.family.most_steps(blueprint)
                for reranker, kinds in sorted(self._kinds[model, name].items(), key=lambda by: by[0] or ""):
                    picking: dict[str, Any] = {"model": model, "pool": pool, "reranker": reranker}
                    selections.append(Selection(**picking, ks=sorted(kinds), mbr=mbr))
                    cells += [
                        Cell(**picking, k=k, kinds=sorted(kinds[k]), sampler_label=label, all_steps=whole)
                        for k in sorted(kinds)
                    ]
        return selections, cells

    def jobs(self) -> dict[str, Job]:
        """By name: the stage, then its data set or model."""
        datasets = self.params.datasets
        jobs: dict[str, Job] = {}
        for name, dataset in datasets.items():
            jobs |= {f"prepare/{name}": Job(dataset.corpus), f"tokenize/{name}": Job(dataset.tokenizer)}
        for model in self.entries:
            jobs |= self._model_jobs(model)
        selections, cells = self._sweep()
        judges = [
            ("families", self.blueprints[each.reranker].architecture.family)
            if each.reranker
            else ("utilities", each.mbr.utility)
            for each in selections
            if each.reranker or not each.pool.ranked
        ]
        score = ScoreJob(
            preset=self.params.preset,
            cells=cells,
            outside=self.outside,
            comparisons=self.comparisons,
            corpora={name: dataset.corpus.name for name, dataset in datasets.items()},
            scoring=self.scoring,
            mbr={name: dataset.mbr for name, dataset in datasets.items()},
            models={
                name: ModelFacts(
                    label=blueprint.family.label,
                    unused_network_keys=list(blueprint.family.unused_network_keys),
                    repeats=self.entries[name].repeats,
                    seen=self.entries[name].seen,
                    noise=sampled_noise(blueprint),
                )
                for name, blueprint in self.blueprints.items()
            },
        )
        protocols = [
            ("protocols", each) for dataset in datasets.values() for each in dataset.scoring.protocols
        ]
        published = self.params.published
        return jobs | {
            "rerank": Job(RerankJob(selections=selections), judges, _SCORING_LIBRARIES),
            "score": Job(score, protocols, _SCORING_LIBRARIES),
            "report": Job(
                ReportJob(published=published, digest=hash_inputs(published_files(published), "published"))
            ),
        }

    def files(self) -> dict[str, Any]:
        """The contents of out/plan, by file name."""
        files: dict[str, Any] = {
            "context.json": Context(preset=self.params.preset, runtime=self.params.runtime).model_dump()
        }
        for name, job in self.jobs().items():
            files[f"code/{name}.json"] = job.code(name.partition("/")[0]).model_dump()
            files[f"{name}.json"] = job.settings.model_dump()
        files |= {f"{IN_PLAN}/{name}.json": scored.model_dump() for name, scored in self.scored.items()}
        return files | {f"inputs/{name}.json": digest for name, digest in self.corpus_hashes.items()}

    def write(self, folder: Path) -> None:
        for name, content in self.files().items():
            write_json(folder / name, content)
        for name, scored in self.scored.items():
            write_json(folder.with_name(MODELS.name) / name / SCORED, scored.model_dump())
