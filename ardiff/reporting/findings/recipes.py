"""The two recipes: whether left-to-right timesteps help, and where ardiff-plus stands."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ardiff.reporting.analysis.names import decoding_label, passes
from ardiff.reporting.analysis.paper import training_scale
from ardiff.reporting.analysis.study import (
    Study,
    costliest,
    decoding,
    differences,
    milliseconds,
    shared_sources,
)
from ardiff.reporting.findings.claims import compare
from ardiff.reporting.findings.verdicts import Check, Finding, checked, verdict_table
from ardiff.reporting.layout.document import Table
from ardiff.results.scores import Result

FEW_PASSES = 10
SHARE_OF_TRANSFORMER = 0.9
_RECIPES = {"the paper's recipe": ("ardiff", "genie"), "ardiff-plus": ("ardiff-plus", "ardiff-plus")}

Statement = tuple[str, Check]


def _timesteps(study: Study) -> Iterator[Statement]:
    """Only twins are compared: models that differ in their timesteps and in nothing else."""
    for recipe, families in _RECIPES.items():
        for ours, uniform in product(*(study.scored("timesteps", family) for family in families)):
            first, second = study.model(ours), study.model(uniform)
            twins = differences(first, second).keys() <= {"family", "anchor", "timestep_function"}
            if twins and first.anchor and not second.anchor and decoding(ours) == decoding(uniform):
                statement = f"Left-to-right timesteps beat uniform ones in {recipe} ({decoding_label(ours)})"
                check = compare(study, ours, uniform, over_seeds=True)
                yield statement, replace(check, text=f"{check.text}; each after {training_scale(first)}")


def _costliest(results: list[Result]) -> Result:
    """Of the first model that params.yaml lists."""
    return costliest([result for result in results if result.model == results[0].model])


def _few_passes(study: Study) -> Iterator[Statement]:
    cheap = [result for result in study.scored("main", "ardiff-plus") if (result.nfe or 0) <= FEW_PASSES]
    if cheap and (rivals := study.scored("main", "ardiff")):
        ours, rival = _costliest(cheap), _costliest(rivals)
        check = compare(study, ours, rival)
        times = " against ".join(f"{milliseconds(r):,.1f}" for r in (ours, rival))
        few, many = passes(ours.nfe or 0), passes(rival.nfe or 0)
        statement = f"ardiff-plus with {few} passes beats the paper's recipe with {many}"
        yield statement, replace(check, text=f"{check.text}; {times} ms per source")


def _near_transformer(study: Study) -> Iterator[Statement]:
    candidates, rivals = study.scored("main", "ardiff-plus"), study.scored("main", "transformer")
    if candidates and rivals:
        ours, rival = _costliest(candidates), _costliest(rivals)
        n = shared_sources([ours, rival])
        difference = study.quality(ours, n) - study.quality(rival, n) * SHARE_OF_TRANSFORMER
        text = f"{study.label(ours)} minus {SHARE_OF_TRANSFORMER:g} × {study.label(rival)}"
        statement = f"ardiff-plus reaches {SHARE_OF_TRANSFORMER:.0%} of the Transformer"
        yield statement, checked(study, text, difference, n, [ours, rival])


def recipe_tables(study: Study) -> Iterator[Table]:
    findings: dict[str, Finding] = {}
    for statement, check in (*_near_transformer(study), *_few_passes(study), *_timesteps(study)):
        findings.setdefault(statement, Finding()).checks.append(check)
    if findings:
        yield verdict_table(study, findings, "recipes", "The two recipes")
