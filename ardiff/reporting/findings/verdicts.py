"""How paired differences become a verdict, and the table that shows it."""

from dataclasses import dataclass, field
from typing import Literal

from ardiff.reporting.analysis.names import listed
from ardiff.reporting.analysis.study import Estimate, Study
from ardiff.reporting.layout.document import Cell, Style, Table, number, runs
from ardiff.results.scores import Result

Verdict = Literal["supported", "contradicted", "inconclusive"]

# How far behind still counts as equal: the gain that the paper takes for real in its Figure 4.
MARGIN = 0.5
# Below this a percentile bootstrap gives intervals that are far too narrow.
MIN_SOURCES = 20
_PAPERS_EFFECT = "In the paper (quoted)"


@dataclass(frozen=True)
class Check:
    """Whether `difference`, signed to be positive where the claim is right, exceeds `threshold`."""

    text: str
    difference: Estimate
    n: int
    results: list[Result]
    threshold: float = 0.0
    void: str = ""  # why this comparison can show nothing, however it falls

    @property
    def flaw(self) -> str:
        return f"Too few sources: score at least {MIN_SOURCES}." if self.n < MIN_SOURCES else self.void

    @property
    def verdict(self) -> Verdict:
        low, high = self.difference.interval
        if self.flaw or low <= self.threshold <= high:
            return "inconclusive"
        return "supported" if low > self.threshold else "contradicted"


@dataclass(frozen=True)
class Finding:
    """The evidence on one claim. While something is `missing`, the claim can fall but cannot stand."""

    checks: list[Check] = field(default_factory=list)
    missing: str = ""
    in_the_paper: str = ""  # the effect that the paper reports

    @property
    def verdict(self) -> Verdict:
        verdicts = {check.verdict for check in self.checks}
        if "contradicted" in verdicts:
            return "contradicted"
        return "supported" if verdicts == {"supported"} and not self.missing else "inconclusive"


def checked(
    study: Study, text: str, difference: Estimate, n: int, results: list[Result], threshold: float = 0.0
) -> Check:
    """Beating, matching or losing to a model that has not learned shows nothing about the method."""
    labels = study.unlearned(results)
    void = f"{listed(labels)} {'have' if labels[1:] else 'has'} not learned the task." if labels else ""
    return Check(text, difference, n, results, threshold, void)


def difference_cell(difference: Estimate) -> Cell:
    return Cell(f"{difference.value:+z.2f}", difference.value, difference.interval)


def verdict_table(study: Study, findings: dict[str, Finding], name: str, title: str) -> Table:
    quoting = any(finding.in_the_paper for finding in findings.values())
    rows = []
    for claim, finding in findings.items():
        evidence = [
            [
                Cell(f"{check.text}. {check.flaw}".strip()),
                difference_cell(check.difference),
                Cell("not judged") if check.flaw else number(check.threshold, "g"),
                number(check.n),
                runs(*(result.run_id for result in check.results)),
            ]
            for check in finding.checks
        ]
        if finding.missing:
            evidence.append([Cell(finding.missing), Cell(), Cell(), Cell(), Cell()])
        for i, cells in enumerate(evidence):
            again: Style = "repeat" if i else ""
            verdict = Cell(finding.verdict, style=again or finding.verdict)
            rows.append(
                [Cell(claim, style=again), verdict, *[Cell(finding.in_the_paper, style=again)] * quoting]
            )
            rows[-1] += cells
    header = ["Claim", "Verdict", *[_PAPERS_EFFECT] * quoting, "Comparison", "Difference", "Must exceed", "n"]
    shares = {"Claim": 0.2, _PAPERS_EFFECT: 0.22, "Comparison": 0.42}
    return Table(
        f"{study.name}-{name}",
        title,
        f"{study.title}. Paired bootstrap tests in {study.quality_label} ({study.protocol} protocol) unless "
        "stated, with 95% intervals. A positive difference favours the claim.",
        [*header, "Runs"],
        rows,
        [
            "A claim is supported when every interval lies above the value that it must exceed, and "
            "contradicted when one lies below that value. A claim of equality allows a loss of "
            f"{MARGIN} points. A comparison that is not judged can do neither, for the reason in its row.",
            "A verdict holds for these models and data, not for the paper's. Intervals cover the choice of "
            "sources, and training seeds only where the comparison says so.",
        ],
        prose={i: shares[title] for i, title in enumerate(header) if title in shares} | {len(header): 0.2},
    )


def untested_table(study: Study, findings: dict[str, Finding]) -> Table:
    rows = [
        [Cell(claim), Cell(finding.in_the_paper), Cell(finding.missing)]
        for claim, finding in findings.items()
        if not finding.checks
    ]
    return Table(
        f"{study.name}-untested",
        f"Claims that this run does not test ({len(rows)})",
        f"{study.title}. Each claim needs an experiment in params.yaml.",
        ["Claim", _PAPERS_EFFECT, "What to add"],
        rows,
        prose={0: 0.25, 1: 0.3, 2: 0.4},
        folded=True,
    )
