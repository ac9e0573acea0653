"""The paper's eight claims. Runs are picked for comparison by their settings, never by their scores."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from ardiff.reporting.analysis import paper_effects
from ardiff.reporting.analysis.names import decoding_label, method
from ardiff.reporting.analysis.seeds import difference_over_seeds
from ardiff.reporting.analysis.study import (
    DIVERSITY,
    PAPER_ANCHOR,
    PAPER_STEPS,
    Study,
    budget,
    decoding,
    find_score,
    grouped,
    is_plain,
    mean,
    shared_sources,
)
from ardiff.reporting.findings.verdicts import MARGIN, Check, Finding, checked
from ardiff.results.scores import Result

SATURATION_K = 200  # where the paper's Figure 4 flattens
FEWEST_CANDIDATES = 5  # below this, MBR has too little to choose from for a flat curve to mean anything
MAIN_CLAIM = "AR-Diffusion beats GENIE"

Pair = tuple[Result, Result]


def _not_run(addition: str) -> Finding:
    return Finding(missing=f"Add {addition}.")


def likeness(study: Study, result: Result) -> tuple[bool, bool, bool, int, int]:
    """Greater for the run that is more like the paper's."""
    anchored = study.model(result).anchor == PAPER_ANCHOR
    return anchored, is_plain(result), result.steps == PAPER_STEPS, result.k, result.n


def _fairest(study: Study, pairs: list[Pair]) -> Pair:
    def rank(pair: Pair) -> tuple[object, ...]:
        ours, rival = pair
        first, second = study.model(ours), study.model(rival)
        matched = budget(first) == budget(second), first.options == second.options
        return matched, likeness(study, ours), likeness(study, rival), rival.sampler == "greedy"

    return max(pairs, key=rank)


def compare(
    study: Study, ours: Result, rival: Result, margin: float = 0.0, over_seeds: bool = False
) -> Check:
    results = [*study.seeds(ours), *study.seeds(rival)] if over_seeds else [ours, rival]
    n = shared_sources(results)
    if over_seeds:
        difference = difference_over_seeds(study, ours, rival, n)
    else:
        difference = study.quality(ours, n) - study.quality(rival, n)
    text = f"{study.label(ours)} minus {study.label(rival)}"
    if len(results) > 2:
        text += f"; means over {len(study.seeds(ours))} and {len(study.seeds(rival))} training seeds"
    if budget(study.model(ours)) != budget(study.model(rival)):
        text += "; their training budgets differ"
    return checked(study, text, difference, n, results, 0.0 - margin)


def beats_genie(study: Study) -> Finding:
    pairs = product(study.scored("main", "ardiff"), study.scored("main", "genie"))
    alike = [(ours, genie) for ours, genie in pairs if decoding(ours) == decoding(genie)]
    if not alike:
        return _not_run("a main experiment with AR-Diffusion and GENIE at the same steps and k")
    return Finding([compare(study, *_fairest(study, alike), over_seeds=True)])


def three_steps_suffice(study: Study) -> Finding:
    pairs = product(study.scored("steps", "ardiff"), study.scored("steps", "genie"))
    alike = [
        (ours, genie) for ours, genie in pairs if ours.steps == 3 and genie.all_steps and ours.k == genie.k
    ]
    if not alike:
        return _not_run("a steps experiment with AR-Diffusion at 3 steps and GENIE at all steps, at one k")
    ours, genie = _fairest(study, alike)
    check = compare(study, ours, genie, MARGIN)
    text = f"{check.text}; {(genie.steps or 0) / 3:,.0f}× fewer steps"
    if ours.seconds:
        text += f", {genie.seconds / genie.n / (ours.seconds / ours.n):,.0f}× faster as timed"
    return Finding([replace(check, text=text)])


def degrades_less(study: Study) -> Finding:
    pairs = product(study.scored("steps", "ardiff"), study.scored("steps", "genie"))
    alike = [(ours, genie) for ours, genie in pairs if decoding(ours) == decoding(genie)]
    sweeps = grouped(alike, lambda pair: (pair[0].model, pair[1].model, method(pair[0]), pair[0].k)).values()
    usable = [sweep for sweep in sweeps if any(ours.steps in (2, 3) for ours, _ in sweep)]
    starts = [pair for sweep in usable for pair in sweep if pair[0].steps == PAPER_STEPS]
    addition = f"a steps experiment with AR-Diffusion and GENIE at 2, 3 and {PAPER_STEPS} steps, at one k"
    if not starts:
        return _not_run(addition)
    start = _fairest(study, starts)
    ends = {pair[0].steps: pair for pair in next(s for s in usable if start in s) if pair[0].steps in (2, 3)}
    checks = []
    for steps, end in ends.items():
        results = [*start, *end]
        n = shared_sources(results)
        ours, genie, ours_few, genie_few = (study.quality(result, n) for result in results)
        text = f"GENIE's drop minus AR-Diffusion's, from {PAPER_STEPS} to {steps} steps at k = {start[0].k:,}"
        difference = (genie - genie_few) - (ours - ours_few)
        checks.append(checked(study, text, difference, n, results))
    return Finding(checks, "" if len(ends) == 2 else f"Partly run. Add {addition}.")


def skipping_beats_ddim(study: Study) -> Finding:
    alike = [
        (skip, ddim)
        for skip, ddim in product(study.scored("samplers", "ardiff"), repeat=2)
        if (skip.sampler, ddim.sampler) == ("skip", "ddim")
        and (skip.model, skip.variant, skip.steps, skip.k) == (ddim.model, ddim.variant, ddim.steps, ddim.k)
    ]
    if not alike:
        return _not_run("a samplers experiment with AR-Diffusion under skip and ddim at the same steps and k")
    chosen, _ = _fairest(study, alike)
    sweep = {
        pair[0].steps: pair
        for pair in alike
        if (pair[0].model, pair[0].variant, pair[0].k) == (chosen.model, chosen.variant, chosen.k)
    }
    results = [result for pair in sweep.values() for result in pair]
    n = shared_sources(results)
    difference = mean([study.quality(skip, n) - study.quality(ddim, n) for skip, ddim in sweep.values()])
    steps = ", ".join(map(str, sweep))
    text = f"Skipping minus DDIM for {study.model_label(chosen)} at k = {chosen.k:,}, mean over {steps} steps"
    return Finding([checked(study, text, difference, n, results)])


def anchor_2n_is_best(study: Study) -> Finding:
    results = study.scored("anchors", "ardiff")
    groups = grouped(results, lambda result: (budget(study.model(result)), decoding(result))).values()
    by_anchor = [{study.model(result).anchor: result for result in group} for group in groups]
    usable = [anchors for anchors in by_anchor if PAPER_ANCHOR in anchors and len(anchors) > 1]
    addition = "an anchors experiment with anchors 1, 2 and 3, trained on one budget and decoded alike"
    if not usable:
        return _not_run(addition)
    anchors = max(usable, key=lambda found: (len(found), likeness(study, found[PAPER_ANCHOR])))
    ours = anchors.pop(PAPER_ANCHOR)
    checks = [
        replace(
            compare(study, ours, rival), text=f"Anchor 2N minus anchor {anchor:g}N, {decoding_label(ours)}"
        )
        for anchor, rival in anchors.items()
        if anchor is not None
    ]
    return Finding(checks, "" if {1, 3} <= anchors.keys() else f"Partly run. Add {addition}.")


def k_saturates(study: Study) -> Finding:
    pairs = [
        (few, many)
        for few, many in product(study.scored("candidates", "ardiff"), repeat=2)
        if (few.model, method(few), few.steps) == (many.model, method(many), many.steps)
        and FEWEST_CANDIDATES <= few.k <= min(SATURATION_K, many.k / 2)
    ]
    if not pairs:
        return _not_run(
            f"a candidates experiment with AR-Diffusion at a k from {FEWEST_CANDIDATES} to {SATURATION_K} "
            "and at one at least twice as large"
        )
    few, many = _fairest(study, pairs)
    check = compare(study, few, many, MARGIN)
    if check.verdict == "contradicted" and few.k < SATURATION_K:
        rising = f"The paper's curve also rises up to k = {SATURATION_K}: add k = {SATURATION_K} and 1,000."
        check = replace(check, void=rising)
    return Finding([check])


def more_diverse(study: Study) -> Finding:
    found = ((result, find_score(result, DIVERSITY, "self_bleu")) for result in study.of("diversity"))
    scores = {result.name: score for result, score in found if score and score.statistics}
    families = grouped(
        (r for r in study.of("diversity") if r.name in scores), lambda r: study.model(r).family
    )
    pairs = [
        (a, b) for a, b in product(families.get("ardiff", []), families.get("transformer", [])) if a.k == b.k
    ]
    if not pairs:
        return _not_run("a diversity experiment with AR-Diffusion and the Transformer at one k")
    ours, _ = _fairest(study, pairs)
    checks = []
    for rival in (rival for first, rival in pairs if first is ours):
        n = shared_sources([ours, rival])
        difference = study.estimate(scores[rival.name], n) - study.estimate(scores[ours.name], n)
        text = f"Self-BLEU of {study.label(rival)} minus that of {study.model_label(ours)}"
        checks.append(checked(study, text, difference, n, [rival, ours]))
    return Finding(checks)


def matches_transformer(study: Study) -> Finding:
    pairs = list(product(study.scored("main", "ardiff"), study.scored("main", "transformer")))
    if not pairs:
        return _not_run("a main experiment with AR-Diffusion and the Transformer")
    return Finding([compare(study, *_fairest(study, pairs), MARGIN, over_seeds=True)])


# Each claim's test, and what the paper found.
CLAIMS: dict[str, tuple[Callable[[Study], Finding], Callable[[Study], str]]] = {
    MAIN_CLAIM: (beats_genie, paper_effects.over_genie),
    "3 steps equal GENIE's 2,000, 600× faster": (three_steps_suffice, paper_effects.at_three_steps),
    "AR-Diffusion loses less than GENIE at 2 and 3 steps": (degrades_less, paper_effects.smaller_drop),
    "Skipping beats DDIM": (skipping_beats_ddim, paper_effects.over_ddim),
    "The anchor 2N is best": (anchor_2n_is_best, paper_effects.over_other_anchors),
    f"Quality saturates by k = {SATURATION_K}": (k_saturates, paper_effects.gain_with_k),
    "AR-Diffusion is more diverse than the Transformer": (more_diverse, paper_effects.diversity_gap),
    "AR-Diffusion matches the Transformer": (matches_transformer, paper_effects.over_transformer),
}


def judge(study: Study) -> dict[str, Finding]:
    return {
        claim: replace(test(study), in_the_paper=effect(study)) for claim, (test, effect) in CLAIMS.items()
    }
