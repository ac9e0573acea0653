"""A rough forecast of a plan's time, by counted operations over this machine's rate, and of its memory."""

from functools import cache
from itertools import islice
from typing import Any

import torch

from ardiff.bench.machine import Gemm
from ardiff.corpus.prepare import held_out_size
from ardiff.corpus.settings import CorpusSettings
from ardiff.models.memory import Footprint, room
from ardiff.models.model import Blueprint, Cost
from ardiff.nn.devices import describe, pick_device
from ardiff.pipeline.dvc_commands import stage_name
from ardiff.pipeline.needs import Need, Needs
from ardiff.pipeline.plan import Plan
from ardiff.reading.readers import read_examples
from ardiff.training.settings import TrainingSettings

_CPU = torch.device("cpu")
_BERT_VOCABULARY = 30_522
_MOST_COUNTED = 20_000
_SPLINTERING = 1.25  # of the memory that passes of many sizes leave
_LIBRARIES, _TRANSFORMERS = 0.65e9, 0.35e9  # bytes that a stage takes with these imported and at work
# The data is not there yet. Test sources, and the usual share of its limit that a source fills:
_TYPICAL = {
    "multi30k": (1_000, 0.25),
    "iwslt14-de-en": (6_750, 0.1),
    "iwslt14-en-de": (6_750, 0.3),
    "xsum": (11_334, 0.75),
    "cnndm": (11_490, 0.95),
    "commongen": (993, 0.05),
}
_TRAINING_SOURCES = {
    "multi30k": 29_000,
    "iwslt14-de-en": 160_000,
    "iwslt14-en-de": 160_000,
    "xsum": 204_000,
    "cnndm": 287_000,
    "commongen": 32_000,
}


def _typical(corpus: CorpusSettings) -> tuple[int, float]:
    sources, fill = _TYPICAL.get(corpus.name, (corpus.grammar.test, 0.4))
    if corpus.name == "files":
        given = read_examples(
            corpus.paths("test") or corpus.paths("train"), corpus.source_column, corpus.target_column
        )
        sources = sum(1 for _ in islice(given, _MOST_COUNTED))
        sources = sources if corpus.test else held_out_size(sources, 0)
    return min(sources, (corpus.limit and corpus.limit.test) or sources), fill


def _training_sources(corpus: CorpusSettings) -> int:
    sources = _TRAINING_SOURCES.get(corpus.name, corpus.grammar.train)
    if corpus.name == "files":
        sources = sum(
            1 for _ in read_examples(corpus.paths("train"), corpus.source_column, corpus.target_column)
        )
    return min(sources, (corpus.limit and corpus.limit.train) or sources)


def _lessons(plan: Plan) -> dict[str, tuple[str, int, int]]:
    """For each student whose teacher decodes the training sources: that teacher, its steps and k."""
    lessons = {student: plan.lesson(student) for student in plan.params.students}
    return {s: (each.teacher, each.request.steps or 1, each.k) for s, each in lessons.items() if each.request}


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a moment"


def _parameters(blueprint: Blueprint, vocabulary: int) -> tuple[int, int]:
    """Roughly, in all and in the encoder."""
    if blueprint.checkpoint:
        with torch.device("meta"):
            theirs: Any = blueprint.checkpoint.network(with_weights=False)
        return theirs.num_parameters(), theirs.get_encoder().num_parameters()
    network = blueprint.architecture.network
    encoder = network.width * (vocabulary + 12 * network.encoder_layers * network.width)
    return encoder + network.width * (vocabulary + 20 * network.decoder_layers * network.width), encoder


def training_bytes(
    blueprint: Blueprint, vocabulary: int, training: TrainingSettings, device: torch.device
) -> float:
    """One process's peak, which comes with the longest texts that the lengths allow."""
    (weights, encoder), shape = _parameters(blueprint, vocabulary), blueprint.architecture
    learning = (weights - encoder * training.freeze_encoder) * bool(training.steps)
    copies = 4 + bool(training.ema_decay)  # the gradients, two moments, the best weights and any average
    pair = Footprint.of(blueprint, vocabulary).training(
        shape.source_length, shape.target_length, training.freeze_encoder
    )
    pairs = min(training.batch_size, training.micro_batch_size or training.batch_size)
    libraries = 0 if device.type == "cuda" else _LIBRARIES + _TRANSFORMERS * bool(blueprint.checkpoint)
    a_pass = _SPLINTERING * max(pair, min(pairs * pair, room(device, weights)))
    # The weights count twice, as they are copied when they are loaded, cast or saved.
    return libraries + 4 * (2 * weights + copies * learning) + a_pass


class Forecast:
    """Work is counted in the operations of a large matrix product that would take as long."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._typical = {name: _typical(dataset.corpus) for name, dataset in plan.params.datasets.items()}
        self._pairs = cache(lambda dataset: _training_sources(plan.params.datasets[dataset].corpus))

    def _vocabulary(self, name: str) -> int:
        tokenizer = self.plan.params.datasets[self.plan.training[name].dataset].tokenizer
        return tokenizer.vocab_size if tokenizer.kind == "bpe" else _BERT_VOCABULARY

    def _cost(self, name: str) -> Cost:
        job, blueprint = self.plan.training[name], self.plan.blueprints[name]
        fill, shape = self._typical[job.dataset][1], job.architecture
        lengths = fill * shape.source_length, shape.target_length / 2
        return blueprint.family.cost(blueprint, self._vocabulary(name), *lengths)

    def _slowdown(self, name: str, device: torch.device) -> float:
        """A narrow network spends more of its time outside matrix products."""
        width = self.plan.training[name].architecture.network.width
        if checkpoint := self.plan.blueprints[name].checkpoint:
            width = getattr(checkpoint.config, "hidden_size", width)
        return 1 + (2000 if device.type == "cuda" else 120) / width

    def training(self, name: str, device: torch.device = _CPU) -> float:
        job, cost = self.plan.training[name], self._cost(name)
        pairs = 0 if job.imported or name in self.plan.grids else job.training.steps * job.training.batch_size
        frozen = 2 * cost.encoder * job.training.freeze_encoder  # no backward pass
        return pairs * (cost.training() - frozen) * self._slowdown(name, device)

    def decoding(self, name: str, device: torch.device = _CPU) -> float:
        sources, cost = self._typical[self.plan.training[name].dataset][0], self._cost(name)
        return self._slowdown(name, device) * sum(
            min(sources, pool.sources or sources) * cost.decoding(pool.request.steps or 1, pool.k)
            for pool in self.plan.pools[name].values()
        )

    def teaching(self, teacher: str, steps: int, k: int, device: torch.device = _CPU) -> float:
        pairs = self._pairs(self.plan.training[teacher].dataset)
        return pairs * self._cost(teacher).decoding(steps, k) * self._slowdown(teacher, device)

    def memory(self, name: str, device: torch.device = _CPU) -> float:
        settings = self.plan.training[name].training
        return training_bytes(self.plan.blueprints[name], self._vocabulary(name), settings, device)

    def needs(self) -> Needs:
        """A model decodes in less memory than it trains in, so that figure serves for both."""
        needs, lessons = {}, _lessons(self.plan)
        for name, job in self.plan.training.items():
            trials, memory = (
                self.plan.grids[name].models() if name in self.plan.grids else [],
                self.memory(name),
            )
            after = [f"validate@{trial}" for trial in trials]
            needs[f"train/{name}"] = Need(work=self.training(name), memory=memory, after=after)
            needs[f"decode/{name}"] = Need(work=self.decoding(name), memory=memory)
            if job.teacher:
                work = self.teaching(*lessons[name]) if name in lessons else 0.0
                needs[f"distil/{name}"] = Need(work=work, memory=self.memory(job.teacher), shares=job.teacher)
        return Needs(stages={stage_name(job, self.plan.params.students): need for job, need in needs.items()})

    def describe(self) -> str:
        runtime = self.plan.params.runtime
        device = pick_device(runtime.device)
        on_cards = device.type == "cuda"
        gemm = Gemm(device, size_on_cpu=1024)  # every plan waits for it
        gemm.sample(3)
        rate = gemm.gflops * 1e9 * (runtime.processes if on_cards else 1)
        lines, total, memory = [], 0.0, 0.0
        for name in self.plan.training:
            training = self.training(name, device) / (rate * runtime.nodes)
            decoding, needed = self.decoding(name, device) / rate, self.memory(name, device) / 1e9
            memory = max(memory, needed * (1 if on_cards else runtime.processes))
            lines.append(
                f"  {name}: training {_duration(training)}, decoding {_duration(decoding)}, {needed:.1f} GB"
            )
            total += training + decoding
        for lesson in sorted(set(_lessons(self.plan).values())):
            seconds = self.teaching(*lesson, device) / rate
            lines.append(f"  {lesson[0]}: writing its students' targets {_duration(seconds)}")
            total += seconds
        heading = f"Rough time to train and decode from scratch on {describe(device)}: {_duration(total)}"
        lines.append("  Starting the stages, scoring and reporting come on top.")
        lines += ["  That is on this host, and not on Slurm's nodes."] * (runtime.executor == "slurm")
        expected = f"Expected memory{' on each card' * on_cards}: about {memory:.1f} GB"
        return "\n".join([heading, *lines, expected])
