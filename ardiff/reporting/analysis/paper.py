"""The figures printed in Wu et al. (2023), and when they may stand beside ours."""

import csv
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from statistics import fmean

from ardiff.reporting.analysis.names import describe_decoding, quality_label, quality_metrics
from ardiff.reporting.analysis.study import Study, grouped
from ardiff.results.scores import Kind, Result, TrainedModel

_KINDS: dict[int, Kind] = {7: "steps", 8: "diversity", 9: "anchors"}

PAPER_K = 50
LAYERS = "6 + 6"
HARDWARE = "8 V100 GPUs"


@dataclass(frozen=True)
class PaperRun:
    """The paper's training on one data set (its Table 1 and Section 4.2)."""

    title: str
    updates: int
    batch: int
    hours: int

    @property
    def examples(self) -> int:
        return self.updates * self.batch


RUNS = {
    "xsum": PaperRun("XSum", 26_667, 3_072, 20),
    "cnndm": PaperRun("CNN/DailyMail", 20_000, 3_200, 20),
    "iwslt14-de-en": PaperRun("IWSLT14 De→En", 80_000, 3_072, 5),
    "iwslt14-en-de": PaperRun("IWSLT14 En→De", 60_000, 6_144, 5),
    "commongen": PaperRun("CommonGen", 40_000, 3_072, 2),
}

_CAVEATS = {
    "commongen": "Both use CommonGen's dev set. The official scripts tokenise with spaCy (ours is in "
    "the signature).",
    "self-bleu": "The paper's autoregressive rows are a pre-trained BART, not a Transformer of matched size.",
}
_ROUGE_OFFSET = (
    "The paper's ROUGE comes from the Perl tool and ours from rouge-score. On a published system's output "
    "rouge-score is lower by {} (ROUGE-1/2/L), as much as some gaps between these rows."
)
# These hold only for scores from plain rouge-score, whose stemmer is not the Perl tool's.
_ROUGE_CAVEATS = {
    "xsum": _ROUGE_OFFSET.format("0.37 / 0.04 / 0.20"),
    "cnndm": _ROUGE_OFFSET.format("0.27 / 0.06 / 0.21"),
    "commongen": "Our ROUGE is rouge-score's, which on summaries is up to 0.4 below the Perl tool.",
}


def sampler_label(sampler: str) -> str:
    """For the paper's samplers. A measured result brings its own label."""
    return {"skip": "skipping", "ddim": "DDIM", "diverse-beam": "diverse beam"}.get(sampler, sampler)


@dataclass(frozen=True)
class Quote:
    """One row of the paper's Tables 2-9. Scores stay text, to keep the digits as printed."""

    table: int
    corpus: str
    protocol: str
    system: str
    anchor: float | None
    sampler: str
    steps: int | None
    k: int | None
    drop: str
    scores: dict[str, str]

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.table, "main")

    @property
    def decoding_label(self) -> str:
        method = [] if self.sampler in ("", "skip") else [sampler_label(self.sampler)]
        return describe_decoding(method, self.steps, self.k)

    @property
    def quality(self) -> float:
        return fmean(float(self.scores[metric]) for metric in quality_metrics(self.scores))

    @property
    def quality_label(self) -> str:
        return quality_label(quality_metrics(self.scores))

    @property
    def leads(self) -> bool:
        """Whether it is one of the systems that the paper's claims are about."""
        return self.system.startswith(("AR-Diffusion", "GENIE", "Transformer", "BART"))

    @property
    def examples(self) -> int | None:
        """Known for the models that the authors trained, and not for those that they quote."""
        trained = self.system == "AR-Diffusion" or (self.system == "GENIE" and self.kind != "diversity")
        return RUNS[self.corpus].examples if trained else None

    @property
    def nfe(self) -> int | None:
        return self.steps * self.k if self.steps and self.k else None


@cache
def all_quotes() -> list[Quote]:
    rows = csv.DictReader(
        files("ardiff.reporting.analysis").joinpath("paper.csv").read_text("utf-8").splitlines()
    )
    return [
        Quote(
            table=int(row["table"]),
            corpus=row["corpus"],
            protocol=row["protocol"],
            system=row["system"],
            anchor=float(row["anchor"]) if row["anchor"] else None,
            sampler=row["sampler"],
            steps=int(row["steps"]) if row["steps"] else None,
            k=int(row["k"]) if row["k"] else None,
            drop=row["drop"],
            scores=dict(pair.split("=") for pair in row["scores"].split()),
        )
        for row in rows
    ]


def quotes_for(study: Study) -> list[Quote]:
    """Only for the whole published corpus, its test split, and an experiment and protocol that we ran too."""
    if not study.dataset.complete or study.dataset.synthetic or study.split != "test":
        return []
    ours = {(kind, s.protocol) for result in study.results for kind in result.kinds for s in result.scores}
    return [q for q in all_quotes() if q.corpus == study.dataset.corpus and (q.kind, q.protocol) in ours]


def leading_quotes(study: Study) -> list[Quote]:
    return [q for q in quotes_for(study) if q.leads and (q.kind, q.protocol) == ("main", study.protocol)]


def nearest_corpus(study: Study, among: Container[str] = RUNS) -> str:
    """The study's own data set if it is among the paper's, and otherwise one that is scored alike."""
    if study.dataset.corpus in among:
        return study.dataset.corpus
    return "xsum" if study.quality_metrics[0].startswith("rouge") else "iwslt14-de-en"


def lead_over(family: str, study: Study) -> str:
    """AR-Diffusion's, on the study's data set if the paper ran both systems there, or else on the nearest."""
    main = [quote for quote in all_quotes() if quote.kind == "main"]
    rivals = [quote for quote in main if quote.system.lower().startswith(family)]
    corpus = nearest_corpus(study, among={rival.corpus for rival in rivals})
    leads = [
        f"{ours.quality - rival.quality:+.2f} {ours.quality_label} (Table {ours.table})"
        for rival in rivals
        for ours in main
        if (ours.system, ours.k, ours.table) == ("AR-Diffusion", PAPER_K, rival.table)
        and ours.corpus == rival.corpus == corpus
    ]
    return f"{' and '.join(leads)} on {RUNS[corpus].title}"


def papers_point(study: Study, metric: str) -> Quote | None:
    """AR-Diffusion's "bleu" or "rouge" on the study's data, under its protocol if the paper used that."""
    wanted = "main", study.dataset.corpus, "AR-Diffusion", PAPER_K
    quotes = [q for q in all_quotes() if (q.kind, q.corpus, q.system, q.k) == wanted]
    alike = [quote for quote in quotes if quality_metrics(quote.scores)[0].startswith(metric)]
    return max(alike, key=lambda quote: quote.protocol == study.protocol, default=None)


def training_scale(model: TrainedModel) -> str:
    training = model.training
    if model.imported or not {"steps", "batch_size"} <= training.keys():
        return "training unknown"
    if not training["steps"]:
        return "no training"
    return f"{training['steps']:,} updates of {training['batch_size']:,} examples"


def quote_notes(study: Study, results: list[Result], quotes: list[Quote]) -> list[str]:
    """What a reader must know before holding our rows against the quoted ones."""
    if not quotes:
        return []
    models = {result.model: study.model(result) for result in results}
    scales = grouped(models, lambda name: training_scale(models[name]))
    ours = "; ".join(
        f"{scale} for " + ", ".join(f"{name} ({models[name].parameters:,} parameters)" for name in names)
        for scale, names in scales.items()
    )
    paper, protocol = RUNS[study.dataset.corpus], quotes[0].protocol
    notes = [
        f"Quoted rows are from Table {quotes[0].table} of Wu et al. (2023) and are not ranked. Its diffusion "
        f"models had {LAYERS} layers and {paper.updates:,} updates of {paper.batch:,} examples. "
        f"This run: {ours}."
    ]
    size = study.dataset.sizes.get(study.split, 0)
    if any(result.n < size for result in results):
        notes.append(f"The paper scores all {size:,} sources; our rows with a smaller n score a subset.")
    signatures = " ".join(s.signature for result in results for s in result.scores if s.protocol == protocol)
    plain_rouge = "stem:porter" in re.split("[| ]", signatures)
    caveats = [_CAVEATS.get(protocol), _ROUGE_CAVEATS.get(protocol) if plain_rouge else None]
    return [*notes, *filter(None, caveats)]
