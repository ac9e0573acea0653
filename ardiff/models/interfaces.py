"""What a sampler can ask of a family. A family inherits one of these, and gets every sampler that needs it.

Shapes: B sources with k candidates each make R = B·k rows, a source's candidates side by side.
S counts source positions, N target positions and T timesteps, and d is the size of an embedding.
`encoded` is what the family's `encode` returned for the B sources.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.model import Batch
from ardiff.models.request import Request
from ardiff.nn.drafts import Draft
from ardiff.nn.randomness import RowNoise


class Denoising(NamedTuple):
    """One batch on its way from noise to text. A state z is [R, positions, d]."""

    alpha_bar: Tensor  # [T], or [T, N] with a schedule for each position; in float64 on the CPU
    timesteps: Tensor  # [steps + 1, N] on the CPU: each token's timestep at each point of the grid
    columns: Tensor | None  # [R, positions]: each position's column of those, unless there are N positions
    draw_noise: Callable[[], Tensor]
    predict: Callable[[Tensor, int, bool], Tensor]  # z_0, from z, the point of the grid, and whether to round
    tokens: Callable[[Tensor], Tensor]  # [R, positions], as they stand with the newest z
    logits: Callable[[Tensor], Tensor]  # [R, positions], of those tokens
    reads_noise: bool  # whether those two work before the first prediction
    revises: bool = False  # whether a token that has reached timestep 0 still follows the predictions


class Denoiser(ABC):
    """Continuous diffusion: it predicts z_0 from z_t = √ᾱ_t·z_0 + √(1 − ᾱ_t)·ε, both [R, positions, d]."""

    @abstractmethod
    def denoiser(self, request: Request) -> Callable[[Any, RowNoise], Denoising]:
        """Work out what all batches share, and return a function of encoded sources and their rows' noise."""


class Guess(NamedTuple):
    """What one pass makes of a noisy state."""

    z_0: Tensor  # [R, positions, d]
    tokens: Callable[[], Tensor]  # [R, positions]
    logits: Callable[[], Tensor]  # [R, positions], of those tokens


# From a state and its time t, a scalar on the model's device, to a guess that is valid until the next one.
Guesser = Callable[[Tensor, Tensor], Guess]


class ContinuousTime(ABC):
    """Continuous diffusion that can be asked about any time t. The next two say what t means."""

    @abstractmethod
    def guesser(self, request: Request) -> Callable[[Any, RowNoise], tuple[Tensor, Guesser]]:
        """A function from encoded sources and their rows' noise to ε [R, positions, d] and a new guesser."""


class VariancePreserving(ContinuousTime):
    """z_t = √(1 − t²)·z_0 + t·ε, for t from 0 to 1."""


class VarianceExploding(ContinuousTime):
    """z_t = z_0 + t·ε, for t up to a size that drowns z_0."""

    @abstractmethod
    def time_grid(self, steps: int) -> Tensor:
        """[steps + 1]: the times to visit, from the largest down to the smallest."""


class Infilling(ABC):
    """Continuous diffusion that can keep a template.

    Its canvas has N positions, which hold the start token, the text, the end token and padding.
    """

    reads_only_left = False  # if so, it can keep a prefix, but cannot fit a gap to what follows

    @abstractmethod
    def token_states(self) -> Tensor | None:
        """[vocabulary, d]: each token's z_0. None if the model's settings give it another canvas."""


# From each row's last token [R] and, if the rows were reordered, each row's parent [R], to the
# log-probabilities [R, vocabulary] of its next token.
Stepper = Callable[[Tensor, Tensor | None], Tensor]


class NextToken(ABC):
    """It writes from left to right, by p(y_n | y_1 … y_(n − 1), x)."""

    @abstractmethod
    def stepper(self, encoded: Any, k: int) -> Stepper:
        """A new `step(tokens, parents)` for k rows per source. It remembers the tokens that it was given.

        `tokens` [R] are the rows' newest, and `parents` [R] the rows that they continue, or None for their
        own. It returns the log-probabilities [R, vocabulary] of the next token.
        """

    def greedy_stepper(self, encoded: Any) -> Stepper:
        """For greedy search on a CPU. A family may replace this to save work.

        It has one row per source, and `parents` lists the rows that go on. Its scores need not be normalised,
        and the caller may write over them.
        """
        step, sources = self.stepper(encoded, 1), 0
        rows = torch.arange(0)

        def step_some(tokens: Tensor, parents: Tensor | None) -> Tensor:
            nonlocal sources, rows
            if not sources:
                sources, rows = len(tokens), torch.arange(len(tokens))
            rows = rows if parents is None else rows[parents]
            return step(tokens.new_full((sources,), PAD).index_copy_(0, rows, tokens), None)[rows]

        return step_some


class TextScorer(ABC):
    """It judges whole texts in one pass, so it can rerank the candidates of any model."""

    @abstractmethod
    def mean_log_probabilities(self, encoded: Any, texts: Tensor) -> Tensor:
        """[R], over the tokens after the start token. `texts` [R, N] is like a batch's target."""


class BlockReader(ABC):
    """The cached decoder of one batch. Its states mean something only to its own methods."""

    block: int  # the largest M, which is the number of positions in a block
    cheap_passes = False  # whether one more pass costs less than carrying blocks that may go unused
    prefixes: Tensor | None = None  # [R, N]: tokens that the sampler must write, and padding where it is free

    @abstractmethod
    def read(self, tokens: Tensor, first: Tensor, blocks: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """One pass, which gives states [R, C, …] for the tokens and [R, J, M, …] for the blocks.

        `tokens` [R, C], with C ≤ M, continue each row from its position `first` [R], and take the place of
        whatever was read there before. Each of the partly masked `blocks` [R, J, M] stands at its position
        in `starts` [R, J], and sees itself and the tokens before that position.
        """

    @abstractmethod
    def next_scores(self, states: Tensor) -> Tensor:
        """From tokens' states, the logits of the token after each."""

    @abstractmethod
    def draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        """From masks' states, the logits of their own tokens. `before` holds the token left of each."""

    def rough_draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        """For a draft that will be checked, so a reader may replace this with something near and quicker."""
        return self.draft_scores(states, before)

    @abstractmethod
    def keep(self, sources: Tensor) -> None:
        """Go on with only the rows of these sources."""


class BlockDrafter(NextToken):
    """It writes from left to right, and in the same pass guesses a block of the tokens that follow."""

    @abstractmethod
    def block_reader(self, encoded: Any, k: int) -> BlockReader:
        """A new reader for k rows per source."""


class MaskFiller(ABC):
    """It predicts a text's length, and the masked tokens of a text from the others."""

    @abstractmethod
    def likeliest_lengths(self, encoded: Any) -> Tensor:
        """[B, lengths], the likeliest first. A length leaves out the start and end tokens."""

    @abstractmethod
    def fill(self, encoded: Any, tokens: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability and the id [R, N] of the likeliest token at each `wanted` position.

        `tokens` [R, N] are the partly masked texts, and `wanted` [R, N] is boolean.
        """


class FixedLength(ABC):
    """It predicts a text's length, and then writes a whole text of any length that it is given."""

    @abstractmethod
    def likeliest_lengths(self, encoded: Any) -> Tensor:
        """As a `MaskFiller` gives them."""

    @abstractmethod
    def write(self, encoded: Any, lengths: Tensor, request: Request) -> tuple[Tensor, Tensor, Tensor]:
        """For `lengths` [R]: tokens and their log-probabilities [R, N], padded with 0, and the passes [R]."""

    def drafts(
        self, encoded: Any, lengths: Tensor, request: Request
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """What `write` gives, as it stands after each pass. A family that rewrites its text replaces this."""
        yield self.write(encoded, lengths, request)


class OwnLoop(ABC):
    """It decodes in a way of its own, through the sampler `own`."""

    @abstractmethod
    def generate(
        self, encoded: Any, noise: RowNoise, k: int, request: Request
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Tokens [R, length], alone or with the decoder passes [R] that each row needed.

        Special tokens are deleted from the text, so any of them pads.
        """


# A stepper that also gives the attention [R, source positions] with which it predicted.
AttendingStepper = Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor]]


class Attending(NextToken):
    """It writes from left to right and shows its attention to the source, as a coverage penalty needs."""

    @abstractmethod
    def attending_stepper(self, encoded: Any, k: int) -> AttendingStepper:
        """Like `stepper`, but each step gives log-probabilities [R, vocabulary] and attention [R, S]."""

    def stepper(self, encoded: Any, k: int) -> Stepper:
        step = self.attending_stepper(encoded, k)
        return lambda tokens, parents: step(tokens, parents)[0]


class Editor(ABC):
    """It improves a draft in rounds, by inserting tokens and perhaps deleting some."""

    @abstractmethod
    def source_tokens(self, encoded: Any) -> Tensor:
        """[B, S], as `encode` was given them."""

    @abstractmethod
    def edit(self, encoded: Any, rows: Tensor, draft: Draft, empty_penalty: float) -> tuple[Draft, Tensor]:
        """One round on the drafts of the sources numbered `rows`, which rise, and each row's decoder passes.

        `draft` and the passes have one row for each entry of `rows`.
        `empty_penalty` is taken from the log-probability that a slot stays empty.
        """


class Graph(NamedTuple):
    """A function whose operations depend on no tensor's values or size, and arguments to trace it with.

    The arguments and the result are tensors, or tuples and lists of them.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    rough: bool = False  # its result cannot change the text, so its weights may always be rounded


class Exportable(ABC):
    """`ardiff export` can store parts of its decoding as graphs, which run without Python's overhead.

    Name those functions in `graphs`, and call each as `self.exported.get(name, function)(…)`. They are
    traced, so they must not branch on a tensor's values or turn a size into a Python number.
    """

    # What the family calls in place of each graph's function. Empty unless an export is in use.
    exported: Mapping[str, Callable[..., Any]] = {}

    @abstractmethod
    def graphs(self, batch: Batch, k: int) -> dict[str, Graph]:
        """By name, with the arguments that k rows for each of these sources might bring.

        An axis of an argument may vary later only if its size here changes with the batch or with k.
        """
