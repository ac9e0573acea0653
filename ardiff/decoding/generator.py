"""A trained model, ready to use: what `ardiff.load` returns."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from ardiff.core.errors import UserError, suggest, warn
from ardiff.core.limits import MAX_CANDIDATES, MAX_LINE_CHARACTERS
from ardiff.core.parts import HERE, Choice, names
from ardiff.decoding.candidates import CandidateMaker, Steer
from ardiff.decoding.export.runtime import load_export
from ardiff.decoding.reranking import Reranker
from ardiff.decoding.scored import ScoredDecoding
from ardiff.decoding.steering import steering_for
from ardiff.decoding.templates import Template
from ardiff.decoding.trajectories import watched_pools
from ardiff.mbr.selection import select
from ardiff.mbr.utility import Utility
from ardiff.models.folder import FILES, SETTINGS
from ardiff.models.model import Model
from ardiff.models.request import Request
from ardiff.models.sampler import Run, make_request
from ardiff.models.storage import load_model
from ardiff.nn.devices import pick_device, pick_precision
from ardiff.results.frames import Frame, frames
from ardiff.tokens.tokenizer import Tokenizer

Fixed = str | Sequence[str] | None  # one text for all sources, or one for each
_Pool = TypeVar("_Pool")
_Decode = Callable[[CandidateMaker, Sequence[str], range, Steer | None], list[_Pool]]
READY = Path(__file__).parents[1] / "ready"


def ready_models() -> list[str]:
    return sorted(path.parent.name for path in READY.glob(f"*/{SETTINGS}"))


class Generator:
    """`generate` and `trajectories` are public; the rest is internal."""

    def __init__(self, model: Model, tokenizer: Tokenizer, folder: Path | None = None) -> None:
        self._model, self._tokenizer, self._folder = model, tokenizer, folder
        self.scored = ScoredDecoding.of(model.blueprint, folder)
        self._exports: dict[str, Model | None] = {}  # by precision
        # Finding parts and preparing a sampler take longer than a small model's sentence, so they are kept.
        self._utilities: dict[str | None, Utility] = {}
        self._last_request: tuple[str, Request] | None = None
        self._last_maker: CandidateMaker | None = None

    @classmethod
    def open(cls, folder: str | PathLike[str], device: str, trust_code: bool = False) -> Self:
        """`folder` may also name a model that comes with ardiff. A user's model of that name goes first."""
        path = Path(folder)
        if str(folder) in ready_models() and not any((path / name).exists() for name in FILES):
            path = READY / path
        return cls(
            *load_model(path, pick_device(device), path.resolve() if trust_code else None), path.absolute()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy for another process leaves behind what is kept between calls."""
        return type(self), (self._model, self._tokenizer, self._folder)

    def _exported(self, precision: str) -> Model | None:
        precision = pick_precision(precision, self._model.device)
        if self._folder and precision not in self._exports:
            self._exports[precision] = load_export(self._folder, self._model, precision)
        return self._exports.get(precision)

    def engine(self, precision: str = "auto") -> str:
        """What runs the network at this precision."""
        return "onnxruntime" if self._exported(precision) else "torch"

    def generate(
        self,
        sources: Iterable[str],
        steps: int | None = None,
        k: int | None = None,
        seed: int | None = None,
        *,
        sampler: str | None = None,
        utility: str | None = None,
        reranker: "Generator | None" = None,
        prefix: Fixed = None,
        template: Fixed = None,
        **settings: Any,
    ) -> list[str]:
        """One text for each source: the MBR winner of k candidates, each made in `steps` steps.

        Whatever is not given is as it was when the model was scored, or else the family's default.
        For beam search and mask-predict, k is the beam and the model's own score picks the winner.
        A `reranker`, which is a loaded Transformer, picks it in place of either.
        An output begins with its `prefix`, or follows its `template`, in which ___ marks a gap. Each is one
        string for all sources, or a list with one for each.
        `settings` are keys of `decoding` in params.yaml, such as `top_k` or `blank_penalty`.
        A blank source gives a blank text. A source longer than the model takes is cut, with a warning.
        """
        asked = self._asked(sources, steps, k, seed, sampler, utility, reranker, prefix, template, **settings)
        return list(self.winners(*asked))

    def trajectories(
        self,
        sources: Iterable[str],
        steps: int | None = None,
        k: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> list[list[Frame]]:
        """For each source, the frames through which its text emerges. The arguments are those of `generate`.

        The last frame's `text` is what `generate` returns, so among k candidates it follows the winner.
        """
        return list(self.watched(*self._asked(sources, steps, k, seed, **options)))

    def _asked(
        self,
        sources: Iterable[str],
        steps: int | None,
        k: int | None,
        seed: int | None,
        sampler: str | None = None,
        utility: str | None = None,
        reranker: "Generator | None" = None,
        prefix: Fixed = None,
        template: Fixed = None,
        **settings: Any,
    ) -> tuple[list[str], int | None, Request, str | Reranker | None, list[Template] | None]:
        if isinstance(sources, str):
            raise UserError("sources must be a list of strings, not one string. Put it in a list.")
        for name, number in {"steps": steps, "k": k, "seed": seed}.items():
            if not isinstance(number, Integral | None):
                raise UserError(f"{name} must be a whole number, not {number!r}.")
        if not isinstance(reranker, Generator | None):
            raise UserError("reranker must be a loaded model. Pass ardiff.load(folder).")
        settings |= {} if seed is None else {"seed": int(seed)}
        request = self.request(sampler, None if steps is None else int(steps), settings)
        sources, judge = list(sources), reranker.reranker() if reranker else utility
        templates = self.templates(len(sources), prefix, template)
        return sources, None if k is None else int(k), request, judge, templates

    def reranker(self) -> Reranker:
        return Reranker(self._model, self._tokenizer)

    def templates(self, count: int, prefix: Fixed, template: Fixed) -> list[Template] | None:
        """One for each of `count` sources, or None if nothing is fixed."""
        if prefix is not None and template is not None:
            raise UserError("both a prefix and a template were given. Begin the template with the prefix.")
        name, given = ("template", template) if prefix is None else ("prefix", prefix)
        if given is None:
            return None

        def read(text: str, name: str) -> Template:
            tokenizer, architecture = self._tokenizer.for_targets(), self._model.architecture
            return Template.read(text, prefix is not None, tokenizer, architecture, name)

        if isinstance(given, str):
            return [read(given, f"the {name}")] * count
        if not isinstance(given, Sized) or len(given) != count:
            raise UserError(f"{name} must be one string, or a list of {count:,}: one for each source.")
        return [read(text, f"{name} {number}") for number, text in enumerate(given, 1)]

    def request(self, sampler: str | None, steps: int | None, settings: Mapping[str, Any]) -> Request:
        asked, last = repr((sampler, steps, settings)), self._last_request
        if last and last[0] == asked:
            return last[1]
        blueprint, scored = self._model.blueprint, self.scored
        if steps is None:
            steps = min(scored.steps or self._model.default_steps, self._model.most_steps(blueprint) or 1)
        usual, sampler = (scored.given, sampler) if sampler else (scored.settings, scored.sampler)
        request = make_request(blueprint, sampler, steps, {**usual, **settings}, "generate")
        if unused := settings.keys() - request.settings.keys():
            raise UserError(
                f"neither this model nor the sampler {request.sampler.name} has the setting '{min(unused)}'. "
                f"{suggest(min(unused), request.settings)}"
            )
        self._last_request = asked, request
        return request

    def winners(
        self,
        sources: Sequence[str],
        k: int | None,
        request: Request,
        judge: str | Reranker | None,
        templates: Sequence[Template] | None = None,
    ) -> Iterator[str]:
        """`judge` is the name of MBR's utility, or a reranker. None is as scored, there and for k."""
        pick = self._picker(self._candidates(k, request), request, judge)
        return pick(sources, self.pools(sources, k, request, templates))

    def watched(
        self,
        sources: Sequence[str],
        k: int | None,
        request: Request,
        judge: str | Reranker | None,
        templates: Sequence[Template] | None = None,
    ) -> Iterator[list[Frame]]:
        """The trajectory of each of the `winners`."""
        pick = self._picker(self._candidates(k, request), request, judge)
        pools = self._decoded(watched_pools, sources, k, request, templates)
        courses = (
            course(texts.index(next(pick([source], [texts]))))
            for (texts, course), source in zip(pools, sources, strict=True)
        )
        return (frames(course.steps, course.tokens) for course in courses)

    def _picker(
        self, k: int, request: Request, judge: str | Reranker | None
    ) -> Callable[[Sequence[str], Iterable[list[str]]], Iterator[str]]:
        """A function from sources and their pools to their winners."""
        by_mbr = k > 1 and not request.ranked
        if not isinstance(judge, Reranker) and judge not in self._utilities and (judge or by_mbr):
            choice, own = Choice(name=judge) if judge else self.scored.utility, self._model.blueprint.home
            home = own if own and choice.name in names(Utility.kind, own) else HERE
            self._utilities[judge] = Utility.chosen(choice, "generate", home=home)

        def pick(sources: Sequence[str], pools: Iterable[list[str]]) -> Iterator[str]:
            if isinstance(judge, Reranker):
                pairs = zip(pools, sources, strict=True)
                return (judge.winners(source, pool, [k])[0] for pool, source in pairs)
            if not by_mbr:
                return (pool[0] for pool in pools)
            return chain.from_iterable(select(pools, [k], self._utilities[judge]))

        return pick

    def _candidates(self, k: int | None, request: Request) -> int:
        if k is None:
            return self.scored.k if request.sampler.name == self.scored.sampler else 1
        return k

    def pools(
        self,
        sources: Sequence[str],
        k: int | None,
        request: Request,
        templates: Sequence[Template] | None = None,
    ) -> Iterator[list[str]]:
        return self._decoded(CandidateMaker.pools, sources, k, request, templates)

    def _decoded(
        self,
        decode: _Decode[_Pool],
        sources: Sequence[str],
        k: int | None,
        request: Request,
        templates: Sequence[Template] | None,
    ) -> Iterator[_Pool]:
        k = self._candidates(k, request)
        if not 1 <= k <= MAX_CANDIDATES:
            raise UserError(f"k must be from 1 to {MAX_CANDIDATES:,}, not {k}.")
        for number, source in enumerate(sources, 1):
            if not isinstance(source, str) or len(source) > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"source {number} must be text of at most {MAX_LINE_CHARACTERS:,} characters."
                )
        maker = self._maker(request)
        if not templates or not any(template.fixed for template in templates):
            return self._stream(decode, maker, sources, k)
        steering = steering_for(maker.model, request, templates)

        def steer(first: int, batch: list[int]) -> Run:
            return steering(maker.model, request, [templates[first + index] for index in batch])

        return self._stream(decode, maker, sources, k, steer)

    def _maker(self, request: Request) -> CandidateMaker:
        maker, device = self._last_maker, self._model.device
        if maker is None or maker.request is not request:
            exported = None if request.compile else self._exported(request.precision)
            maker = CandidateMaker(exported or self._model, self._tokenizer, request)
            self._last_maker = maker if device.type == "cpu" else None  # a card's graphs hold its memory
        return copy.copy(maker)  # each call counts its own cut sources

    def _stream(
        self,
        decode: _Decode[_Pool],
        maker: CandidateMaker,
        sources: Sequence[str],
        k: int,
        steer: Callable[[int, list[int]], Run] | None = None,
    ) -> Iterator[_Pool]:
        size = maker.window(k)
        for first in range(0, len(sources), size):
            window = sources[first : first + size]
            yield from decode(maker, window, range(k), partial(steer, first) if steer else None)
        if maker.sources_cut:
            length = self._model.architecture.source_length
            warn(
                f"{maker.sources_cut:,} of {len(sources):,} sources were cut to the model's {length} tokens."
            )
