"""The models and students of params.yaml, each with all its settings filled in."""

import os
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ardiff.core.code import hash_code
from ardiff.core.errors import suggest, warn
from ardiff.core.parts import HERE, Choice, find_at
from ardiff.metrics.language import bleu_tokenizer
from ardiff.models.architecture import Architecture, CheckpointSettings, route_short_keys
from ardiff.models.blueprints import make_blueprint
from ardiff.models.folder import ModelFolder
from ardiff.models.model import Blueprint, Model
from ardiff.models.sampler import usual_request
from ardiff.models.storage import read_blueprint
from ardiff.pipeline.checks import changed, check_decoding, hash_inputs, refuse
from ardiff.pipeline.lengths import fitted_to_checkpoint, fitted_to_data
from ardiff.pipeline.params import ModelEntry, Params, StudentEntry
from ardiff.pipeline.variants import Variants
from ardiff.pipeline.workspace import MARK, MODELS, PARAMS
from ardiff.training.job import TrainJob
from ardiff.training.start import Start

TEACHING_STEPS = 20


def _teacher(entry: ModelEntry) -> str | None:
    return entry.teacher if isinstance(entry, StudentEntry) else None


class Roster:
    def __init__(self, params: Params) -> None:
        self.variants = Variants(params)
        params, self._key = self.variants.params, self.variants.key
        datasets = {
            name: dataset.model_copy(update={"tokenizer": fitted_to_data(name, dataset)})
            for name, dataset in params.datasets.items()
        }
        self.params = params.model_copy(update={"datasets": datasets})
        if twice := params.models.keys() & params.students.keys():
            refuse(f"students.{min(twice)}", "a model has this name too. Rename one.")
        self._given: dict[str, ModelEntry] = {**params.models, **params.students}
        self.entries = {name: self._entry(name) for name in self._given}
        self.protocols = {
            name: dataset.scoring.chosen(PARAMS, "datasets", name, "scoring")
            for name, dataset in params.datasets.items()
        }
        for name, dataset in params.datasets.items():
            check_decoding(dataset.decoding, "datasets", name, "decoding")
        self.blueprints: dict[str, Blueprint] = {}
        for name in self.entries:  # the teachers come first
            self.entries[name] = self._with_possible_lessons(name, self.entries[name])
            self.blueprints[name] = self._blueprint(name, self.entries[name])
        self.training = {name: self._train_job(name, entry) for name, entry in self.entries.items()}
        for name in params.students:
            self._check_teacher(name)
        self.decoding = {name: self._decoding(name, entry) for name, entry in self.entries.items()}

    def at(self, index: int) -> Self:
        """As it would be if each grid's best were its point of this index, or else its last."""
        view = copy(self)
        view.entries, view.blueprints = dict(self.entries), dict(self.blueprints)
        view.training, view.decoding = dict(self.training), dict(self.decoding)
        for name, points in self.variants.points.items():
            entry, point = self.entries[name], points[min(index, len(points) - 1)]
            trial, own = point.trials[entry.seed], {"repeats": entry.repeats, "decoding": point.decoding}
            view.entries[name] = self.entries[trial].model_copy(update=own)
            view.blueprints[name], view.training[name] = self.blueprints[trial], self.training[trial]
            view.decoding[name] = view._decoding(trial, view.entries[name])
        for name in self.params.students:
            view._check_teacher(name)
            if view._teaching(teacher := str(self.training[name].teacher)) != self._teaching(teacher):
                refuse(
                    f"{self._key(teacher)}.grid",
                    f"{name} is planned before this teacher is picked, so its points must share their "
                    "family, start, lengths and usual decoding. Search without the student first.",
                )
        return view

    def _teaching(self, teacher: str) -> tuple[object, ...]:
        """All that a student's jobs take from its teacher."""
        blueprint = self.blueprints[teacher]
        shape = blueprint.architecture.model_dump(include={"checkpoint", "source_length", "target_length"})
        family, continues = blueprint.architecture.family.name, bool(self.entries[teacher].start)
        return family, continues, shape, usual_request(blueprint, TEACHING_STEPS)

    def _entry(self, name: str) -> ModelEntry:
        entry, key = self._given[name], self._key(name)
        if entry.dataset not in self.params.datasets:
            refuse(
                f"{key}.dataset",
                f"no data set '{entry.dataset}'. {suggest(entry.dataset, self.params.datasets)}",
            )
        if entry.imported and _teacher(entry):
            refuse(key, "an imported model is not trained, so it has no teacher. Move it to models.")
        allowed = {"repeats": {"seed", "teacher"}, "imported": {"decoding", "seen"}}
        allowed["start"] = {"seed", "network", "training", "decoding", "seen", "teacher", "distillation"}
        if entry.tokenizer.model_fields_set and not entry.checkpoint:
            refuse(
                f"{key}.tokenizer", "only a checkpoint has lengths of its own. Set them under the data set."
            )
        for way, others in allowed.items():
            if getattr(entry, way) and (extra := entry.model_fields_set - {"dataset", way, *others}):
                refuse(key, f"'{min(extra)}' cannot stand beside '{way}'. Remove it.")
        if entry.repeats is None:
            return entry
        originals = {
            n: e
            for n, e in self._given.items()
            if e.dataset == entry.dataset
            and _teacher(e) == _teacher(entry)
            and not (e.repeats or e.imported or MARK in n)
        }
        if entry.repeats not in originals:
            refuse(
                f"{key}.repeats",
                f"no trained model '{entry.repeats}' of this data set and teacher. "
                f"{suggest(entry.repeats, originals)}",
            )
        for other, twin in self._given.items():
            if other != name and entry.repeats in (other, twin.repeats) and twin.seed == entry.seed:
                refuse(f"{key}.seed", f"{other} has seed {entry.seed} too. Give each repeat its own.")
        return originals[entry.repeats].model_copy(update={"seed": entry.seed, "repeats": entry.repeats})

    def _teachers_architecture(self, entry: ModelEntry) -> Architecture | None:
        """If the entry takes its weights, and the teacher has a tokenizer of its own."""
        if not (isinstance(entry, StudentEntry) and entry.distillation.weights):
            return None
        if entry.teacher not in self.params.models:
            return None
        architecture = self.blueprints[entry.teacher].architecture
        return architecture if architecture.checkpoint or self.entries[entry.teacher].start else None

    def _with_possible_lessons(self, name: str, entry: ModelEntry) -> ModelEntry:
        """By default a student takes its teacher's weights only if it has a use for them."""
        if not (isinstance(entry, StudentEntry) and entry.distillation.weights):
            return entry
        key, taught = self._key(name), self._teachers_architecture(entry)
        if entry.start or entry.checkpoint:
            obstacle = "it has a start of its own"
        elif taught and taught.checkpoint:
            if find_at(Model, entry.family.name, PARAMS, key, "family").on_checkpoint():
                return entry
            obstacle = f"the {entry.family.name} family cannot start from a pretrained checkpoint"
        else:
            return entry
        if "weights" in entry.distillation.model_fields_set:
            refuse(f"{key}.distillation.weights", f"{obstacle}. Remove this key.")
        return entry.model_copy(
            update={"distillation": entry.distillation.model_copy(update={"weights": False})}
        )

    def _start(self, name: str, entry: ModelEntry) -> Start | None:
        architecture, key = self.blueprints[name].architecture, self._key(name)
        lengths = architecture.model_dump(include={"source_length", "target_length"})
        if entry.start:
            return Start(
                folder=entry.start, digest=hash_inputs([Path(entry.start)], f"{key}.start"), **lengths
            )
        if self._teachers_architecture(entry):
            return Start(folder=(MODELS / str(_teacher(entry))).as_posix(), **lengths)
        if not entry.checkpoint:
            return None
        digest = self._checkpoint_digest(name, entry.checkpoint)
        return Start(checkpoint=entry.checkpoint, digest=digest, **lengths)

    def _stored_blueprint(self, path: str, key: str) -> Blueprint:
        folder = ModelFolder.open(Path(path))
        # Copying its code into the experiment is how a user trusts it.
        for file in folder.code:
            if not Path(file).is_file() or hash_code(Path(file)) != hash_code(folder.path / file):
                refuse(
                    key,
                    f"it needs the code in {folder.path / file}. "
                    f"Read that, and if you trust it copy it to {file}.",
                )
        return read_blueprint(folder, HERE)

    def _blueprint(self, name: str, entry: ModelEntry) -> Blueprint:
        dataset, key = self.params.datasets[entry.dataset], self._key(name)
        if entry.imported:
            return self._stored_blueprint(entry.imported, f"{key}.imported")
        if entry.start:
            if sizes := entry.network.keys() - {"dropout", "attention_dropout"}:
                refuse(f"{key}.network.{min(sizes)}", "the start fixes the network's size. Remove it.")
            stored = self._stored_blueprint(entry.start, f"{key}.start")
            network = changed(stored.architecture.network, entry.network, key, "network")
            anew = {"network": network, "lowercase": dataset.corpus.lowercase, "word_separator": " "}
            return replace(stored, architecture=stored.architecture.model_copy(update=anew))
        try:
            parts = route_short_keys(
                entry.model_dump(include={"family", "noise_schedule", "timestep_function", "recipe"})
            )
        except ValueError as error:
            refuse(key, error)
        fields = {
            **parts,
            "network": changed(dataset.network, entry.network, key, "network"),
            "source_length": dataset.tokenizer.source_length,
            "target_length": dataset.tokenizer.target_length,
            "lowercase": dataset.corpus.lowercase,
            "checkpoint": entry.checkpoint,
            **entry.tokenizer.model_dump(exclude_none=True),
        }
        if taught := self._teachers_architecture(entry):
            fields |= taught.model_dump(include={"checkpoint", "source_length", "target_length"})
        architecture = Architecture.parse(fields, PARAMS, key)
        blueprint = make_blueprint(architecture, PARAMS, key, anchor=entry.anchor)
        if entry.checkpoint and None in (own := entry.tokenizer.model_dump()).values():
            fitted = self._checkpoint_lengths(name, entry, blueprint)
            architecture = architecture.model_copy(update={side: own[side] or fitted[side] for side in own})
            return make_blueprint(architecture, PARAMS, key, anchor=entry.anchor)
        return blueprint

    def _checkpoint_lengths(self, name: str, entry: ModelEntry, blueprint: Blueprint) -> dict[str, int]:
        checkpoint, dataset = blueprint.checkpoint, self.params.datasets[entry.dataset]
        assert checkpoint is not None
        identity = checkpoint.settings.model_dump(), self._checkpoint_digest(name, checkpoint.settings)
        fitted = fitted_to_checkpoint(entry.dataset, dataset, checkpoint.tokenizer.extended, identity)
        return {
            side: min(fitted[side], most)
            for side, most in zip(fitted, checkpoint.most_lengths(), strict=True)
        }

    def _checkpoint_digest(self, name: str, checkpoint: CheckpointSettings) -> str | None:
        local, key = Path(checkpoint.name), f"{self._key(name)}.checkpoint"
        return hash_inputs([local], key) if os.path.isdir(local) else None  # noqa: PTH112

    def _train_job(self, name: str, entry: ModelEntry) -> TrainJob:
        dataset, runtime, key = self.params.datasets[entry.dataset], self.params.runtime, self._key(name)
        training = changed(dataset.training, entry.training, key, "training")
        if not entry.imported:
            if training.batch_size < (processes := runtime.processes * runtime.nodes):
                refuse(key, f"batch_size {training.batch_size} cannot feed {processes} processes. Raise it.")
            if not (training.steps or entry.start or self.blueprints[name].checkpoint):
                refuse(
                    f"{key}.training.steps", "a model that starts from nothing needs at least 1. Raise it."
                )
            if training.warmup_steps > training.steps > 0:
                warn(f"{PARAMS}: {key}: warmup_steps exceeds steps, so the rate never peaks.")
        # By all the protocols, so that their order, which is the report's, decides no training.
        protocols = [each for each in self.protocols[entry.dataset].values() if each.validation]
        if training.validation.metric == "auto":
            metric = "rouge" if {each.validation for each in protocols} == {"rouge"} else "bleu"
            training = changed(training, {"validation": {"metric": metric}}, key, "training")
        languages = {getattr(each, "language", None) for each in protocols} - {None, "en"}
        language = dataset.scoring.language or min(map(str, languages), default="en")
        return TrainJob(
            dataset=entry.dataset,
            architecture=self.blueprints[name].architecture,
            training=training,
            seed=entry.seed,
            bleu_words=bleu_tokenizer(language),
            rouge=Choice(name="rouge").changed(language=language)
            if training.validation.metric == "rouge"
            else None,
            teacher=_teacher(entry),
            distillation=entry.distillation if isinstance(entry, StudentEntry) else None,
            start=self._start(name, entry),
            imported=entry.imported,
            imported_hash=hash_inputs([Path(entry.imported)], f"{key}.imported") if entry.imported else None,
        )

    def _check_teacher(self, name: str) -> None:
        job, key = self.training[name], self._key(name)
        assert job.teacher is not None and job.distillation is not None
        teachers = [
            n for n in self.params.models if self.training[n].dataset == job.dataset and MARK not in n
        ]
        if job.teacher not in teachers:
            hint = suggest(job.teacher, teachers) if teachers else "Add one."
            refuse(f"{key}.teacher", f"no model '{job.teacher}' of this data set is under models. {hint}")
        if not (job.distillation.outputs or job.distillation.weights):
            refuse(f"{key}.distillation", "it takes nothing from its teacher. Move it to models.")
        own, taught = job.architecture, self.training[job.teacher].architecture
        for size in ("width", "heads", "encoder_layers", "decoder_layers"):
            unused = {
                key
                for each in (name, job.teacher)
                for key in self.blueprints[each].family.unused_network_keys
            }
            if (
                job.distillation.weights
                and size not in unused
                and getattr(own.network, size) != getattr(taught.network, size)
            ):
                refuse(
                    f"{key}.network.{size}",
                    f"it differs from {job.teacher}'s. Make them equal, or set "
                    "distillation: {weights: false}.",
                )
        for length in ("source_length", "target_length"):
            if job.distillation.weights and getattr(own, length) != getattr(taught, length):
                refuse(
                    f"datasets.{job.dataset}.tokenizer.{length}",
                    f"the imported {job.teacher} has {getattr(taught, length)}. Make them equal, or give "
                    f"{name} distillation: {{weights: false}}.",
                )

    def _decoding(self, name: str, entry: ModelEntry) -> dict[str, Any]:
        check_decoding(entry.decoding, self._key(name), "decoding")
        return self.params.datasets[entry.dataset].decoding | entry.decoding
