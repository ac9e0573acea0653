"""What the score stage hands to the report: `results.json`, and `statistics.npz` beside it."""

from pathlib import Path
from typing import Any, Literal, Self

from ardiff.core.errors import UserError
from ardiff.core.files import read_versioned
from ardiff.core.settings import Settings
from ardiff.formats.results import FORMAT, from_format_1
from ardiff.results.grids import Grid
from ardiff.results.provenance import Provenance

# The table or figure that an experiment feeds. Experiments of one kind and data set share it.
Kind = Literal[
    "main",
    "compare",
    "steps",
    "samplers",
    "candidates",
    "anchors",
    "diversity",
    "trajectory",
    "ingredients",
    "timesteps",
    "tuning",
]
STEPS_DRAWN = 5  # of decoding, in the figure of timesteps


class Score(Settings):
    """One metric under one protocol. `value` is None exactly when `not_measured` says why."""

    protocol: str
    metric: str
    signature: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    not_measured: str | None = None
    aggregate: str | None = None  # the `kind` of its `ardiff.metrics.measure.Measure`
    statistics: str | None = None  # the key of that measure's [n, s] array in statistics.npz


class Sample(Settings):
    source: str
    reference: str
    output: str


class Result(Settings):
    """One scored configuration.

    Subsets are nested: row i of the statistics is the same source in every result of a data set and split,
    so two results are paired on their first min(n) rows.
    """

    name: str  # unique; also the MLflow run's name
    kinds: list[Kind]
    dataset: str
    split: str  # valid, test, or test-<name> for a further test set
    model: str  # a key of `Results.models`
    sampler: str  # its name in params.yaml, such as "skip"
    sampler_label: str  # its name for readers, such as "skipping"
    variant: str | None = None  # how its experiment changed the model's decoding settings
    steps: int | None  # None where the model decides, as in left-to-right search
    all_steps: bool  # no timestep was skipped
    k: int
    nfe: float | None  # network passes per source: their mean, where they vary
    n: int
    seconds: float  # decoding and selection of all n sources; below `pool`, the pool's time × k / pool
    hardware: str | None = None  # where it was decoded; None means `Results.hardware`
    provenance: list[Provenance] = []  # of its decoding
    pool: int  # candidates decoded for each source
    scores: list[Score]  # the data set's protocols in order, then self-bleu for the diversity kind
    length_ratio: float
    empty_rate: float  # per cent of outputs
    repeat_rate: float  # per cent of words that equal the word before
    loop_rate: float | None = None  # per cent of word triples that recur in an output, less the references'
    source_gain: float | None = None  # words shared with its own reference, over those shared with another's
    samples: list[Sample]
    withheld: bool = False  # it was published without its samples and outputs, which are of the user's data
    run_id: str


class Baseline(Settings):
    """Outputs that need no model, or an outside system's. Its statistics pair with those of the results."""

    label: str
    dataset: str
    split: str
    n: int
    scores: list[Score]  # a trivial baseline has only those of the data set's first protocol
    outside: bool = False
    run_id: str = ""

    @property
    def kind(self) -> str:
        return "outside" if self.outside else "baseline"

    @property
    def name(self) -> str:
        return f"{self.label}/{self.split}"


class Trajectory(Settings):
    """One sentence emerging. Row i is the state after `steps[i]` denoising steps; columns are positions."""

    model: str
    source: str
    reference: str
    steps: list[int]
    tokens: list[list[str]]  # "" for padding and for the start and end tokens
    logits: list[list[float]]
    run_id: str


class Teacher(Settings):
    model: str  # a key of `Results.models`
    outputs: bool  # the student trained on them
    weights: bool  # the student started from them
    decoding_seconds: float  # to make those outputs
    provenance: list[Provenance] = []  # likewise


class Noise(Settings):
    """Enough of a model's tables to draw them without the code that made them."""

    timesteps: list[list[int]] = []  # of each position, at a few levels from the highest to 0
    alpha_bar: list[list[float]] = []  # some timesteps, each as [t, ᾱ]


class TrainedModel(Settings):
    dataset: str
    family: str  # its name in params.yaml, such as "ardiff"
    label: str  # the family's name for readers, such as "AR-Diffusion"
    options: dict[str, Any] = {}  # the family's own settings
    noise_schedule: dict[str, Any] | None = None  # its "name" and its settings; None without diffusion
    timestep_function: dict[str, Any] | None = None  # likewise
    noise: Noise = Noise()
    anchor: float | None  # in multiples of the target length; None without left-to-right timesteps
    teacher: Teacher | None = None
    seed: int
    repeats: str | None  # the model that this one repeats with another training seed
    grid: Grid | None = None  # that it is the best of; its repeats leave this out
    imported: bool  # made by `ardiff import`, so its training is unknown
    checkpoint: str | None = None  # the name of the pretrained network that it is built on
    seen: bool | None = None  # whether that was trained on this data set, if the user has said
    start: str | None = None  # the model folder that it trained on from
    cut_rate: float | None = None  # in place of its data set's, if it has its own tokenizer
    cuts: dict[str, int] | None = None  # likewise
    parameters: int
    network: dict[str, Any]  # only the keys that the family uses, such as width and decoder_layers
    training: dict[str, Any]  # steps, batch_size, accumulation, optimizer, learning_rate and the like
    source_length: int
    target_length: int
    vocab_size: int
    training_seconds: float | None
    hardware: str
    provenance: list[Provenance] = []  # of its training
    curve: list[dict[str, float]]  # step, loss, valid_bleu, valid_chrf at each validation
    losses: list[dict[str, float]] = []  # step and loss, at up to about 200 points
    run_id: str


class Dataset(Settings):
    corpus: str  # grammar, files, multi30k, iwslt14-de-en, iwslt14-en-de, xsum, cnndm or commongen
    title: str
    synthetic: bool
    complete: bool  # the whole published corpus: not a sample, and not cut by a limit
    sizes: dict[str, int]  # examples in train, valid and test
    data_hash: str
    mbr_utility: str
    cut_rates: dict[str, float] = {}  # by split: per cent of sources that were longer than the models take
    cuts: dict[str, int] = {}  # of the training texts: sources, sources_cut, targets and targets_cut
    leaked: int = 0  # pairs that left training, because a validation or test set has their source
    overlap: dict[str, int] = {}  # by split: sources that were trained on nonetheless


class Results(Settings):
    format: int = FORMAT
    preset: str
    hardware: str  # where decoding ran
    provenance: Provenance = Provenance()  # of the scoring
    experiment_id: str  # in MLflow
    datasets: dict[str, Dataset]
    models: dict[str, TrainedModel]
    results: list[Result]
    trajectories: list[Trajectory]
    baselines: list[Baseline] = []
    # By compare experiment: the names of its results, in the order of its models. Some may not be here.
    comparisons: dict[str, list[str]] = {}

    def machine(self, result: Result) -> str:
        return result.hardware or self.hardware

    def statistics(self) -> list[str]:
        """The keys of its arrays in statistics.npz."""
        rows: list[Result | Baseline] = [*self.results, *self.baselines]
        return sorted({score.statistics for row in rows for score in row.scores if score.statistics})

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "results.json"
        content = read_versioned(path, FORMAT)
        if content["format"] == 1:
            try:
                content = from_format_1(content)
            except (AttributeError, KeyError, TypeError) as error:
                raise UserError(f"{path} is damaged ({error!r}). Run the score stage again.") from None
        return cls.parse(content, path)
