"""What the paper itself found for each of its claims, worked out from its tables."""

from ardiff.reporting.analysis.paper import PAPER_K, RUNS, Quote, all_quotes, nearest_corpus
from ardiff.reporting.analysis.study import PAPER_ANCHOR, Study


def _table(number: int) -> list[Quote]:
    return [quote for quote in all_quotes() if quote.table == number]


def _lead_over(system: str, study: Study) -> str:
    """On the study's own data set if the paper ran both systems there, and otherwise on the nearest."""
    rivals = [q for q in all_quotes() if q.kind == "main" and q.system.startswith(system)]
    corpus = nearest_corpus(study, among={rival.corpus for rival in rivals})
    leads = [
        f"{ours.quality - rival.quality:+.2f} {ours.quality_label} (Table {ours.table})"
        for rival in rivals
        for ours in _table(rival.table)
        if (ours.system, ours.k, ours.corpus, rival.corpus) == ("AR-Diffusion", PAPER_K, corpus, corpus)
    ]
    return f"{' and '.join(leads)} on {RUNS[corpus].title}"


def over_genie(study: Study) -> str:
    return _lead_over("GENIE", study)


def over_transformer(study: Study) -> str:
    return _lead_over("Transformer", study)


def at_three_steps(_: Study) -> str:
    quality = {(quote.system, quote.steps): quote.quality for quote in _table(7)}
    return f"{quality['AR-Diffusion', 3] - quality['GENIE', 2000]:+.2f} mean ROUGE (Table 7) on XSum"


def smaller_drop(_: Study) -> str:
    drop = {(quote.system, quote.steps): float(quote.drop) for quote in _table(7) if quote.drop}
    two, three = (drop["GENIE", steps] - drop["AR-Diffusion", steps] for steps in (2, 3))
    return f"{two:+.2f} mean ROUGE at 2 steps and {three:+.2f} at 3 (Table 7) on XSum"


def over_ddim(_: Study) -> str:
    return "Ahead at every step count (Figure 2) on XSum"


def over_other_anchors(_: Study) -> str:
    quality = {quote.anchor: quote.quality for quote in _table(9)}
    near, far = (quality[PAPER_ANCHOR] - quality[anchor] for anchor in (1, 3))
    return f"{near:+.2f} BLEU over 1N and {far:+.2f} over 3N (Table 9) on IWSLT14 De→En"


def gain_with_k(_: Study) -> str:
    return "About 0.5 BLEU gained up to k = 200, and little after (Figure 4) on IWSLT14 De→En"


def diversity_gap(_: Study) -> str:
    (ours,) = (quote.quality for quote in _table(8) if quote.system == "AR-Diffusion")
    gaps = [quote.quality - ours for quote in _table(8) if quote.system == "BART"]
    return (
        f"{min(gaps):+.1f} to {max(gaps):+.1f} Self-BLEU against BART (Table 8) on XSum. "
        "BART may have sampled with beams there; plain sampling may be as diverse as diffusion."
    )
