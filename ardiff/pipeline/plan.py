"""From params.yaml to one small job for each stage.

A stage depends on its own job and its own code list, not on params.yaml or the whole package. So it
reruns only when something that it uses changes, and mistakes are found before any long stage.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ardiff.core.files import hash_values, write_json
from ardiff.core.parts import Choice, find, module_name
from ardiff.core.settings import Settings
from ardiff.decoding.job import DecodeJob
from ardiff.decoding.scored import FILE as SCORED
from ardiff.decoding.scored import IN_PLAN
from ardiff.mbr.utility import Utility
from ardiff.models.sampler import Sampler, usual_request
from ardiff.pipeline.checks import hash_inputs, refuse, split_named
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.grid_plan import GridPlan
from ardiff.pipeline.inputs import refuse_own_outputs
from ardiff.pipeline.noise import sampled_noise
from ardiff.pipeline.params import Params, StudentEntry
from ardiff.pipeline.pool_plan import PoolPlan
from ardiff.pipeline.report_job import ReportJob, published_files
from ardiff.pipeline.resolved_models import TEACHING_STEPS, Roster
from ardiff.pipeline.runtime import Context
from ardiff.pipeline.scoring_jobs import (
    Cell,
    ModelFacts,
    Outside,
    RerankJob,
    ScoreJob,
    Selection,
    ValidateJob,
)
from ardiff.pipeline.stage_list import Listed
from ardiff.pipeline.variants import Variants
from ardiff.pipeline.workspace import MARK, MODELS, PARAMS, TRAINING
from ardiff.results.grids import BY_POINT, grid_in
from ardiff.training.distillation import DistilJob

_SCORING_LIBRARIES = ("nltk", "regex", "rouge-score", "sacrebleu", "sacremoses")


class Job(NamedTuple):
    settings: Settings
    parts: Iterable[tuple[str, Choice | str | None]] = ()  # those that it looks up, each with its kind
    libraries: Iterable[str] = ()
    by_point: Mapping[str | None, Settings] | None = None  # for a grid's model

    @classmethod
    def any_of(cls, jobs: Mapping[str | None, "Job"]) -> "Job":
        """One for whichever point of a grid proves best."""
        first, parts = next(iter(jobs.values())), [part for job in jobs.values() for part in job.parts]
        by_point = {point: job.settings for point, job in jobs.items()}
        return first if None in jobs else cls(first.settings, parts, first.libraries, by_point)

    def content(self) -> dict[str, Any]:
        points = {point: each.model_dump() for point, each in (self.by_point or {}).items()}
        return self.settings.model_dump() | ({BY_POINT: points} if points else {})

    def code(self, stage: str) -> CodeList:
        names = ((kind, part.name if isinstance(part, Choice) else part) for kind, part in self.parts if part)
        return CodeList.of(stage, [module_name(kind, name) for kind, name in names], self.libraries)


class Plan:
    def __init__(self, params: Params) -> None:
        refuse_own_outputs(Variants(params).params)
        roster = Roster(params)
        self.params = params = roster.params  # with its lengths fitted, and an entry for each seed and trial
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
        searched = GridPlan(roster)
        self.grids, self._validations, self._views = searched.grids, searched.validations, searched.views
        self.pools, self.trajectories = searched.usual.pools, searched.usual.trajectories
        self.comparisons = searched.comparisons()
        self.scored = {name: searched.usual.scored(name) for name in self.entries}
        self._reported = [name for name in self.entries if name not in self._validations]
        self.outside = [system for dataset in params.datasets for system in self._outside(dataset)]

    def _outside(self, name: str) -> Iterator[Outside]:
        dataset = self.params.datasets[name]
        models = (model for model in self._reported if self.entries[model].dataset == name)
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
        request = usual_request(self.blueprints[entry.teacher], TEACHING_STEPS)
        request = request.model_copy(update={"precision": entry.distillation.precision})
        return DistilJob(
            dataset=entry.dataset,
            teacher=entry.teacher,
            request=request if entry.distillation.outputs else None,
            k=entry.distillation.beam if request.ranked and entry.distillation.outputs else 1,
            sources=entry.distillation.sources,
            start=self.training[student].start,
        )

    def _model_jobs(self, model: str, view: PoolPlan) -> Iterator[tuple[str, Job]]:
        job, blueprint = view.roster.training[model], view.roster.blueprints[model]
        architecture = blueprint.architecture
        family = "families", architecture.family
        # Decoding takes the schedule and the timesteps from the model's folder, as does a model that trains
        # on from one. An import trains nothing.
        trains = [
            ("schedules", architecture.noise_schedule),
            ("timesteps", architecture.timestep_function),
            ("samplers", blueprint.family.default_sampler),
            ("protocols", job.rouge),
        ]
        yield (
            f"train/{model}",
            Job(job, [family] if job.imported else [family, *trains[2 * bool(job.continues) :]]),
        )
        # Sorted, so that moving a line of params.yaml reruns no decoding.
        pools, paths = (
            [pool for _, pool in sorted(wanted[model].items())] for wanted in (view.pools, view.trajectories)
        )
        samplers = [("samplers", pool.request.sampler) for pool in (*pools, *paths)]
        repeats = [name for name, entry in self.entries.items() if entry.repeats == model and MARK in name]
        decoding = DecodeJob(dataset=job.dataset, pools=pools, trajectories=paths, repeats=repeats)
        yield f"decode/{model}", Job(decoding, [family, *samplers])

    def _lesson_job(self, student: str) -> Job:
        lesson = self.lesson(student)
        teacher = "families", self.blueprints[lesson.teacher].architecture.family
        return Job(lesson, [teacher, ("samplers", lesson.request.sampler)] if lesson.request else [])

    def _validation_job(self, trial: str) -> Job:
        name = self.entries[trial].dataset
        dataset = self.params.datasets[name]
        parts = [
            ("utilities", dataset.mbr.utility),
            *(("protocols", each) for each in dataset.scoring.protocols),
        ]
        job = ValidateJob(
            dataset=name, pools=self._validations[trial], mbr=dataset.mbr, scoring=self.scoring[name]
        )
        return Job(job, parts, _SCORING_LIBRARIES)

    def _sweep(self) -> tuple[list[Selection], list[Cell]]:
        selections, cells = [], []
        for model, point, view in ((m, *each) for m in self._reported for each in self._views(m).items()):
            mbr, blueprint = (
                self.params.datasets[self.entries[model].dataset].mbr,
                view.roster.blueprints[model],
            )
            for name, pool in sorted(view.pools[model].items()):
                sampler, steps = pool.request.sampler.name, pool.request.steps
                label = find(Sampler, sampler).label or sampler
                whole = steps is not None and steps == blueprint.family.most_steps(blueprint)
                for reranker, kinds in sorted(view.kinds[model, name].items(), key=lambda by: by[0] or ""):
                    picking: dict[str, Any] = {
                        "model": model,
                        "pool": pool,
                        "reranker": reranker,
                        "point": point,
                    }
                    selections.append(Selection(**picking, ks=sorted(kinds), mbr=mbr))
                    cells += [
                        Cell(**picking, k=k, kinds=sorted(kinds[k]), sampler_label=label, all_steps=whole)
                        for k in sorted(kinds)
                    ]
        return selections, cells

    def _facts(self, model: str, roster: Roster) -> ModelFacts:
        blueprint, entry = roster.blueprints[model], roster.entries[model]
        return ModelFacts(
            label=blueprint.family.label,
            unused_network_keys=list(blueprint.family.unused_network_keys),
            repeats=entry.repeats,
            seen=entry.seen,
            noise=sampled_noise(blueprint),
        )

    def jobs(self) -> dict[str, Job]:
        """By name: the stage, then its data set or model."""
        datasets = self.params.datasets
        jobs: dict[str, Job] = {}
        for name, dataset in datasets.items():
            jobs |= {f"prepare/{name}": Job(dataset.corpus), f"tokenize/{name}": Job(dataset.tokenizer)}
        for model in self.entries:
            if self.training[model].teacher:
                jobs[f"distil/{model}"] = self._lesson_job(model)
            own = {point: dict(self._model_jobs(model, view)) for point, view in self._views(model).items()}
            for name in (f"train/{model}", f"decode/{model}"):
                jobs[name] = Job.any_of({point: each[name] for point, each in own.items()})
            if model in self._validations:
                jobs[f"validate/{model}"] = self._validation_job(model)
        selections, cells = self._sweep()
        judges = [
            ("families", view.roster.blueprints[reranker].architecture.family)
            for reranker in dict.fromkeys(each.reranker for each in selections if each.reranker)
            for view in self._views(reranker).values()
        ]
        judges += [
            ("utilities", each.mbr.utility) for each in selections if not (each.reranker or each.pool.ranked)
        ]
        facts = {
            name: {point: self._facts(name, view.roster) for point, view in self._views(name).items()}
            for name in self._reported
        }
        score = ScoreJob(
            preset=self.params.preset,
            cells=cells,
            outside=self.outside,
            comparisons=self.comparisons,
            corpora={name: dataset.corpus.name for name, dataset in datasets.items()},
            scoring=self.scoring,
            mbr={name: dataset.mbr for name, dataset in datasets.items()},
            models={name: next(iter(each.values())) for name, each in facts.items()},
            points={name: {str(p): each for p, each in facts[name].items()} for name in self.grids},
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
            files[f"{name}.json"] = job.content()
        for name in self.entries:
            scored = {point: Job(view.scored(name)) for point, view in self._views(name).items()}
            files[f"{IN_PLAN}/{name}.json"] = Job.any_of(scored).content()
        for name, grid in self.grids.items():
            # So DVC picks again whenever a trial changes, though it knows of no dependency.
            jobs = [
                f"{stage}/{trial}"
                for trial in grid.models()
                for stage in ("distil", "train", "decode", "validate")
            ]
            read = [files.get(f"{code}{job}.json") for job in jobs for code in ("", "code/")]
            digest = hash_values(grid.model_dump(), read)
            files[f"train/{name}.json"] |= {"digest": digest, "grid": grid.model_dump()}
            files[f"decode/{name}.json"]["digest"] = digest
        return files | {f"inputs/{name}.json": digest for name, digest in self.corpus_hashes.items()}

    def listed(self) -> Listed:
        """The content of variants.yaml."""
        sections: dict[str, Mapping[str, Settings]] = {
            "models": self.params.models,
            "students": self.params.students,
        }
        sections["trials"] = {name: self.entries[name] for name in self._validations}
        return {
            section: {
                n: e.model_dump(include={"dataset", "teacher"}) for n, e in entries.items() if MARK in n
            }
            for section, entries in sections.items()
        }

    def write(self, folder: Path) -> None:
        for name, content in self.files().items():
            write_json(folder / name, content)
        for name in self.entries:
            best = grid_in(folder.with_name(TRAINING.name) / name).get("best") if name in self.grids else None
            if view := self._views(name).get(best):  # or else the train stage writes it, once it has picked
                write_json(folder.with_name(MODELS.name) / name / SCORED, view.scored(name).model_dump())
