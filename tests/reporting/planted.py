"""Results with planted effects, in the form that the score stage writes."""

import numpy as np

from ardiff.core.files import write_json, write_text
from ardiff.metrics.intervals import interval
from ardiff.metrics.measure import Measure
from ardiff.reporting.analysis.study import Study
from ardiff.results.scores import Dataset, Result, Results, Sample, Score, TrainedModel, Trajectory

METRICS = {
    "bleu": ["bleu", "chrf"],
    "fluency": ["fluency", "repeated_words", "reference_fluency", "reference_repeated_words"],
    "xsum": ["rouge1", "rouge2", "rougeL"],
    "cnndm": ["rouge1", "rouge2", "rougeL"],
    "iwslt-seqdiffuseq": ["bleu"],
    "iwslt-dinoiser": ["bleu"],
    "commongen": ["bleu3", "bleu4", "rouge2", "rougeL", "meteor", "cider", "spice"],
}
SENTENCE = "the old farmer gave his neighbour a basket of red apples because she had mended the fence ."
FAMILY_SAMPLERS = {"transformer": "beam", "cmlm": "mask-predict"}
LABELS = {"ardiff": "AR-Diffusion", "genie": "GENIE", "transformer": "Transformer", "cmlm": "CMLM"}
LABELS |= {"skip": "skipping", "ddim": "DDIM"}


class Planted:
    """A result's score on a source is its planted mean, plus that source's difficulty, plus its own noise.

    Both are centred over the result's sources, so the score is the planted one. `drift` makes the first
    sources easier than the last.
    """

    def __init__(self, corpus="grammar", protocols=("bleu",), complete=False, text=None, noise=1.0, drift=0):
        self.protocols, self.text, self.noise = protocols, text, noise
        self.random = np.random.default_rng(0)
        self.difficulty = self.random.normal(0, 10, 200) + np.linspace(drift, -drift, 200)
        self.difficulty -= self.difficulty.mean()
        self.key = text or corpus
        self.dataset = Dataset(
            corpus=corpus,
            title=text or f"The {corpus} corpus",
            synthetic=corpus == "grammar",
            complete=complete,
            sizes={"train": 5000, "valid": 200, "test": 200},
            data_hash="0123456789abcdef",
            mbr_utility="bleu",
        )
        self.models, self.results, self.trajectories, self.statistics = {}, [], [], {}
        self.comparisons = {}

    def model(self, name, family=None, anchor=2.0, steps=3000, seed=0, repeats=None, **fields):
        family, pace = family or name, self.random.uniform(400, 1500)
        curve = [
            {
                "step": s,
                "loss": 0.2 + pace / s,
                "valid_bleu": 70 * s / (s + pace),
                "valid_chrf": 90 * s / (s + pace),
            }
            for s in np.linspace(steps / 6, steps, 6).tolist()
        ]
        diffuses = family in ("ardiff", "genie")
        timesteps = {"name": "left-to-right", "anchor": anchor} if family == "ardiff" else {"name": "uniform"}
        model = TrainedModel(
            dataset=self.key,
            family=family,
            label=LABELS.get(family, family),
            options={"canvas": "full"} if diffuses else {},
            noise_schedule={"name": "sqrt"} if diffuses else None,
            timestep_function=timesteps if diffuses else None,
            anchor=anchor if family == "ardiff" else None,
            seed=seed,
            repeats=repeats,
            imported=False,
            parameters=1_234_567,
            network={"width": 96, "heads": 4, "encoder_layers": 2, "decoder_layers": 2}
            | ({"timesteps": 2000} if diffuses else {}),
            training={"steps": steps, "batch_size": 64, "learning_rate": 0.002, "schedule": "cosine"},
            source_length=32,
            target_length=24,
            vocab_size=600,
            training_seconds=95.0,
            hardware=self.text or "2 CPU cores",
            curve=curve,
            losses=[{"step": s, "loss": 0.2 + pace / (s + 200)} for s in np.linspace(1, steps, 200).tolist()],
            run_id=self.random.bytes(16).hex(),
        )
        self.models[name] = model.model_copy(update=fields)
        return self

    def _score(self, protocol, metric, value, n):
        common = {"protocol": protocol, "metric": metric, "signature": self.text or f"{protocol}|version:1"}
        if metric == "spice":
            return Score(**common, not_measured=self.text or "Java is missing.")
        noise = self.random.normal(0, self.noise, n)
        measure = Measure.mean_of((value + (self.difficulty[:n] + noise - noise.mean()) * bool(value)) / 100)
        key = f"{self.dataset.corpus}-{len(self.statistics)}"
        self.statistics[key] = measure.statistics
        low, high = interval(measure)
        return Score(
            **common, value=measure.value, ci_low=low, ci_high=high, aggregate="mean", statistics=key
        )

    def add(
        self, kind, model, value, steps=20, k=1, n=200, sampler=None, pool=None, self_bleu=None, split="test"
    ):
        if model not in self.models:
            self.model(model)
        family = self.models[model].family
        steps = None if family == "transformer" else steps
        scores = [self._score(p, metric, value, n) for p in self.protocols for metric in METRICS[p]]
        if self_bleu is not None:
            scores.append(self._score("self-bleu", "self_bleu", self_bleu, n))
        sampler = sampler or FAMILY_SAMPLERS.get(family, "skip")
        result = Result(
            name=f"{model}-{sampler}-{len(self.results)}".replace("/", "-"),
            kinds=[kind],
            dataset=self.key,
            split=split,
            model=model,
            sampler=sampler,
            sampler_label=LABELS.get(sampler, sampler),
            steps=steps,
            all_steps=steps == 2000,
            k=k,
            nfe=steps and steps * k,
            n=n,
            seconds=n * k * (steps or 3 * len(sampler)) * 2e-4,
            pool=pool or k,
            scores=scores,
            length_ratio=0.97,
            empty_rate=0.5,
            repeat_rate=1.25,
            samples=[
                Sample(source=self.text or "der alte Bauer", reference=SENTENCE, output=self.text or "")
            ],
            run_id=self.random.bytes(16).hex(),
        )
        self.results.append(result)
        return self

    def seeds(self, kind, model, values, family=None, first_seed=0, **decoding):
        """A model and its repeats, with one value for each."""
        for i, value in enumerate(values):
            name = f"{model}-{i}" if i else model
            if name not in self.models:
                self.model(name, family or model, seed=first_seed + i, repeats=model if i else None)
            self.add(kind, name, value, **decoding)
        return self

    def compare(self, model, values, family=None, experiment="mine", **settings):
        """Adds a model to a compare experiment. The first one added is its first."""
        self.seeds("compare", model, values, family, **settings)
        for result in self.results[-len(values) :]:
            result.kinds.append("main")
            self.comparisons.setdefault(experiment, []).append(result.name)
        return self

    def trajectory(self, model):
        words = ["", *(self.text or SENTENCE).split(), "", "", ""]
        settled = np.arange(21)[:, None] - 2 - np.arange(len(words)) * 0.6
        tokens = np.where(settled > 0, words, self.random.choice(words, settled.shape))
        trajectory = Trajectory(
            model=model,
            source=self.text or "der alte Bauer gab seiner Nachbarin einen Korb roter Äpfel",
            reference=self.text or SENTENCE,
            steps=list(range(21)),
            tokens=tokens.tolist(),
            logits=(20 + 15 * np.tanh(settled / 8)).tolist(),
            run_id=self.models[model].run_id,
        )
        self.trajectories.append(trajectory)
        return self

    def every_experiment(self, scale=1.0):
        """Each of the paper's claims holds."""

        def add(kind, model, value, **settings):
            self.add(kind, model, value * scale, **settings)

        for model, value in {"ardiff": 60, "genie": 52, "cmlm": 55}.items():
            for k in (1, 10, 50):
                add("main", model, value + np.log(k), k=k, pool=50, steps=10 if model == "cmlm" else 20)
        add("main", "transformer", 62, sampler="greedy")
        add("main", "transformer", 63)
        for seed, value in {1: 64.5, 2: 64.2}.items():
            self.model(f"ardiff-{seed}", "ardiff", seed=seed, repeats="ardiff")
            add("main", f"ardiff-{seed}", value, k=50)
        for steps in (2, 3, 20):
            add("steps", "ardiff", 62 - 5 / steps, steps=steps, k=10)
            add("steps", "genie", 55 - 20 / steps, steps=steps, k=10)
        add("steps", "genie", 56, steps=2000, k=10, n=40)
        for steps in (2, 3, 5, 10, 20, 50):
            for model, value in {"ardiff": 62, "genie": 54}.items():
                add("samplers", model, value - 6 / steps, steps=steps, k=5)
                add("samplers", model, value - 1 - 25 / steps, steps=steps, k=5, sampler="ddim")
        for k in (1, 3, 5, 10, 50, 100, 200, 1000):
            add("candidates", "ardiff", 64 - 4 / k, k=k, pool=1000, n=100)
        for anchor, value in {1.0: 40, 2.0: 44, 3.0: 42}.items():
            self.model(f"anchor-{anchor:g}", "ardiff", anchor, steps=1000)
            add("anchors", f"anchor-{anchor:g}", value, k=10)
        for model, self_bleu in {"ardiff": 45, "genie": 42}.items():
            add("diversity", model, 60, k=10, self_bleu=self_bleu)
        for i, sampler in enumerate(["greedy", "beam", "diverse-beam", "typical", "top-k", "nucleus"]):
            add("diversity", "transformer", 62, k=10, sampler=sampler, self_bleu=95 - 4 * i)
        return self.trajectory("ardiff")

    def one_model(self):
        """AR-Diffusion alone, at the paper's batch size, with the sweeps that one model can have."""
        self.model("ardiff", steps=12_000, training={"steps": 12_000, "batch_size": 3072})
        for k, value in {1: 11, 10: 14, 50: 15}.items():
            self.add("main", "ardiff", value, k=k, pool=50)
        for steps in (2, 3, 20):
            self.add("steps", "ardiff", 14 - 4 / steps, steps=steps, k=10)
            self.add("samplers", "ardiff", 14 - 4 / steps, steps=steps, k=10)
            self.add("samplers", "ardiff", 13 - 20 / steps, steps=steps, k=10, sampler="ddim")
        return self.trajectory("ardiff")

    def study(self):
        return Study("data", combined(self), self.results, self.statistics)


def combined(*parts):
    return Results(
        preset=parts[0].text or "planted",
        hardware=parts[0].text or "2 CPU cores",
        experiment_id="1",
        datasets={part.key: part.dataset for part in parts},
        models={name: model for part in parts for name, model in part.models.items()},
        results=[result for part in parts for result in part.results],
        trajectories=[trajectory for part in parts for trajectory in part.trajectories],
        comparisons={name: rows for part in parts for name, rows in part.comparisons.items()},
    )


def save(folder, *parts):
    write_json(folder / "results.json", combined(*parts).model_dump())
    np.savez(folder / "statistics.npz", **{key: rows for p in parts for key, rows in p.statistics.items()})
    for result in (result for part in parts for result in part.results):
        write_text(folder / f"{result.name}.txt", f"{SENTENCE}\n" * result.n)
    return folder
