"""The paper's eight claims, as comparisons. Their settings pick the runs, and their scores never do."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import product

from ardiff.reporting.analysis.contrasts import Contrast, Measurer, Verdict, judge
from ardiff.reporting.analysis.names import listed, method
from ardiff.reporting.analysis.paper import lead_over
from ardiff.reporting.analysis.study import (
    DIVERSITY,
    PAPER_ANCHOR,
    PAPER_STEPS,
    Estimate,
    Study,
    budget,
    decoding,
    find_score,
    grouped,
    is_plain,
)
from ardiff.reporting.findings.comparisons import EVIDENCE, INTERVALS, STYLES, evidence
from ardiff.reporting.layout.document import Cell, Style, Table
from ardiff.results.scores import Kind, Result, TrainedModel

# How far behind still counts as equal: the gain that the paper takes for real in its Figure 4.
MARGIN = 0.5
_TIMESTEPS = {"ardiff": "left-to-right", "genie": "uniform"}
_QUOTED = "In the paper (quoted)"


def _diversity(study: Study, result: Result, n: int) -> Estimate:
    score = find_score(result, DIVERSITY, "self_bleu")
    assert score is not None
    return study.estimate(score, n) * -1


@dataclass(frozen=True)
class Claim:
    """That a row of AR-Diffusion scores more than a row of the `rival` family which `fits` it."""

    statement: str
    kind: Kind
    needs: str  # of an experiment of that kind
    rival: str
    fits: Callable[[Study, Result, Result], bool]
    effect: str = ""  # in the paper, if it is not the lead over the rival in its main tables
    cases: Callable[[Study, Result], Hashable] = lambda *_: None  # of the rival's row; each is compared
    fewest_cases: int = 1
    threshold: float = 0.0
    measure: Measurer = Study.quality
    from_steps: int | None = None  # each side's score counts from its own at so many steps

    def in_the_paper(self, study: Study) -> str:
        return self.effect or lead_over(self.rival, study)


MAIN_CLAIM = Claim(
    "AR-Diffusion beats GENIE",
    "main",
    "AR-Diffusion and GENIE at the same steps and k",
    "genie",
    lambda _, ours, genie: decoding(ours) == decoding(genie),
)
CLAIMS = [
    MAIN_CLAIM,
    Claim(
        "3 steps equal GENIE's 2,000",
        "steps",
        "AR-Diffusion at 3 steps and GENIE at all steps, at one k",
        "genie",
        lambda _, ours, genie: ours.steps == 3 and genie.all_steps and ours.k == genie.k,
        "-0.04 mean ROUGE (Table 7) on XSum",
        threshold=-MARGIN,
    ),
    Claim(
        "AR-Diffusion loses less than GENIE at 2 and 3 steps",
        "steps",
        f"AR-Diffusion and GENIE at 2, 3 and {PAPER_STEPS} steps, at one k",
        "genie",
        lambda _, ours, genie: decoding(ours) == decoding(genie) and ours.steps in (2, 3),
        "+2.86 mean ROUGE at 2 steps and +2.17 at 3 (Table 7) on XSum",
        cases=lambda _, genie: genie.steps,
        fewest_cases=2,
        from_steps=PAPER_STEPS,
    ),
    Claim(
        "Skipping beats DDIM",
        "samplers",
        "AR-Diffusion under skip and ddim at the same steps and k",
        "ardiff",
        lambda _, skip, ddim: (
            (skip.sampler, ddim.sampler) == ("skip", "ddim")
            and all(getattr(skip, key) == getattr(ddim, key) for key in ("model", "variant", "steps", "k"))
        ),
        "Ahead at every step count (Figure 2) on XSum",
        cases=lambda _, ddim: ddim.steps,
    ),
    Claim(
        "The anchor 2N is best",
        "anchors",
        "anchors 1, 2 and 3, trained on one budget and decoded alike",
        "ardiff",
        lambda study, ours, other: (
            study.model(ours).anchor == PAPER_ANCHOR != study.model(other).anchor
            and (budget(study.model(ours)), decoding(ours)) == (budget(study.model(other)), decoding(other))
        ),
        "+0.57 BLEU over 1N and +0.22 over 3N (Table 9) on IWSLT14 De→En",
        cases=lambda study, other: study.model(other).anchor,
        fewest_cases=2,
    ),
    Claim(
        "Quality saturates by k = 200",
        "candidates",
        "AR-Diffusion at k = 200 and at 400 or more",
        "ardiff",
        lambda _, few, many: (
            (few.model, method(few), few.steps, few.k) == (many.model, method(many), many.steps, 200)
            and many.k >= 400
        ),
        "About 0.5 BLEU gained up to k = 200, and little after (Figure 4) on IWSLT14 De→En",
        threshold=-MARGIN,
    ),
    Claim(
        "AR-Diffusion is more diverse than the Transformer",
        "diversity",
        "AR-Diffusion and the Transformer at one k",
        "transformer",
        lambda _, ours, rival: ours.k == rival.k,
        "+45.2 to +69.6 Self-BLEU against BART (Table 8) on XSum. "
        "BART may have sampled with beams there; plain sampling may be as diverse as diffusion.",
        cases=lambda _, rival: method(rival),
        measure=_diversity,
    ),
    Claim(
        "AR-Diffusion matches the Transformer",
        "main",
        "AR-Diffusion and the Transformer",
        "transformer",
        lambda *_: True,
        threshold=-MARGIN,
    ),
]

Tested = dict[Claim, list[Verdict]]


def papers_rows(study: Study, kind: Kind, family: str) -> list[Result]:
    """A model with other timesteps than the paper gives its family is not the paper's system."""
    return [
        row
        for row in study.scored(kind, family)
        if (study.model(row).timestep_function or {}).get("name") == _TIMESTEPS.get(family)
    ]


def likeness(study: Study, result: Result) -> tuple[bool, bool, bool, bool, int, int]:
    """Greater for the run that is more like the paper's."""
    model = study.model(result)
    trained = model.anchor == PAPER_ANCHOR, _recipe(model) == "paper"
    return *trained, is_plain(result), result.steps == PAPER_STEPS, result.k, result.n


def _recipe(model: TrainedModel) -> str:
    """Earlier releases had only the paper's, and did not record it."""
    return str(model.options.get("recipe", "paper"))


def _share_a_recipe(ours: TrainedModel, rival: TrainedModel) -> bool:
    """Any other set of ingredients is called custom, so that name alone shows nothing."""
    return ours.options == rival.options if _recipe(ours) == "custom" else _recipe(ours) == _recipe(rival)


def _why_void(study: Study, pair: tuple[Result, ...]) -> str:
    ours, rival = map(study.model, pair)
    if rival.family in _TIMESTEPS and not _share_a_recipe(ours, rival):
        return "the models follow different recipes"
    # Beating, matching or losing to a model that has not learned shows nothing about the method.
    return "a model has not learned the task" * bool(study.unlearned(pair))


def _contrasts(study: Study, claim: Claim) -> list[Contrast]:
    def fairness(contrast: Contrast) -> tuple[object, ...]:
        ours, rival = contrast.ours[0], contrast.theirs[0]
        first, second = study.model(ours), study.model(rival)
        matched = budget(first) == budget(second), first.options == second.options
        repeated = all(study.seeds(row)[1:] for row in (ours, rival))
        return matched, repeated, likeness(study, ours), likeness(study, rival), rival.sampler == "greedy"

    sides = [papers_rows(study, claim.kind, family) for family in ("ardiff", claim.rival)]
    by_decoding = {(row.model, *decoding(row)): row for side in sides for row in side}
    found = []
    for pair in (pair for pair in product(*sides) if claim.fits(study, *pair)):
        ours, theirs = [pair[0]], [pair[1]]
        if claim.from_steps:
            own, rivals = (by_decoding.get((r.model, method(r), claim.from_steps, r.k)) for r in pair)
            if not (own and rivals):
                continue
            ours, theirs = [*ours, rivals], [*theirs, own]
        found.append(Contrast(ours, theirs, claim.threshold, claim.measure, _why_void(study, pair)))
    sweeps = grouped(found, lambda each: (each.ours[0].model, method(each.ours[0]), each.ours[0].k)).values()
    by_case = (grouped(sweep, lambda each: claim.cases(study, each.theirs[0])).values() for sweep in sweeps)
    fairest = [[max(case, key=fairness) for case in cases] for cases in by_case]
    return max(
        fairest, key=lambda each: (len(each) >= claim.fewest_cases, max(map(fairness, each))), default=[]
    )


def judge_claims(study: Study) -> Tested:
    return {claim: judge(study, _contrasts(study, claim)) for claim in CLAIMS}


def _outcome(claim: Claim, verdicts: list[Verdict]) -> str:
    sides = {verdict.side for verdict in verdicts}
    if all(verdict.void for verdict in verdicts):
        return "could not judge"
    if 1 not in sides:
        return "saw the opposite of" if -1 in sides else "did not see"
    if -1 in sides:
        return "saw both sides of"
    return "saw" if sides == {1} and len(verdicts) >= claim.fewest_cases else "saw only part of"


def claims_paragraph(tested: Tested) -> str:
    claims = [claim for claim, verdicts in tested.items() if verdicts]
    if not claims:
        return ""
    sentences = [f"At its own scale, this run tests {len(claims)} of the paper's {len(tested)} claims."]
    for outcome, group in grouped(claims, lambda claim: _outcome(claim, tested[claim])).items():
        named = listed([f"“{claim.statement}”" for claim in group])
        sentences.append(f"It {outcome} {named if len(group) <= 3 else f'{len(group)} of them'}.")
    if any(single := [each.one_seed for claim in claims for each in tested[claim] if not each.void]):
        share = "All" if all(single) else "Some"
        sentences.append(f"{share} of this rests on one seed, so it may be the luck of training.")
    return " ".join(sentences)


def _comparison(study: Study, claim: Claim, verdict: Verdict) -> str:
    ours, theirs = (study.label(side[0]) for side in (verdict.contrast.ours, verdict.contrast.theirs))
    sentences = [
        f"Self-BLEU of {theirs} minus {ours}." if claim.kind == "diversity" else f"{ours} minus {theirs}."
    ]
    sentences += [f"Their difference at {claim.from_steps} steps is subtracted."] * bool(claim.from_steps)
    sentences += [f"A loss of {MARGIN} still counts as equal."] * bool(claim.threshold)
    sentences += ["Their training budgets differ."] * (not verdict.equal_budgets)
    return " ".join(sentences + [f"Not judged, as {verdict.void}."] * bool(verdict.void))


def _seen(verdict: Verdict) -> Cell:
    word = "not judged" if verdict.void else {1: "seen", 0: "not seen", -1: "opposite seen"}[verdict.side]
    if verdict.side and verdict.one_seed:
        return Cell(f"{word} with one seed")
    return Cell(word, style=STYLES[verdict.side])


def claim_table(study: Study, tested: Tested) -> Table:
    def rows(claim: Claim) -> Iterator[list[Cell]]:
        for i, verdict in enumerate(tested[claim]):
            again: Style = "repeat" if i else ""
            said = [Cell(text, style=again) for text in (claim.statement, claim.in_the_paper(study))]
            yield [*said, Cell(_comparison(study, claim, verdict)), _seen(verdict), *evidence(verdict)]

    header = ["Claim", _QUOTED, "Comparison", "At this scale", *EVIDENCE]
    return Table(
        f"{study.name}-claims",
        "The paper's claims",
        f"{study.title}. Differences in {study.quality_label} ({study.protocol} protocol) unless stated. "
        "A positive difference favours the claim.",
        header,
        [row for claim in tested for row in rows(claim)],
        [
            "What is seen or not seen with these models and data may be otherwise at the paper's scale. An "
            "effect is seen where p is below 0.05, and p is corrected for the number of a claim's rows.",
            INTERVALS,
        ],
        prose={0: 0.2, 1: 0.22, 2: 0.42, 3: 0.12, len(header) - 1: 0.2},
    )


def untested_table(study: Study, tested: Tested) -> Table:
    rows = [
        [Cell(claim.statement), Cell(claim.in_the_paper(study)), Cell(claim.kind), Cell(claim.needs)]
        for claim, verdicts in tested.items()
        if not verdicts
    ]
    return Table(
        f"{study.name}-untested",
        f"Claims that this run does not test ({len(rows)})",
        f"{study.title}. Each claim needs an experiment in params.yaml.",
        ["Claim", _QUOTED, "Kind to add", "With"],
        rows,
        prose={0: 0.25, 1: 0.3, 3: 0.3},
        folded=True,
    )
