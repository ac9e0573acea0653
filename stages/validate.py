"""Score one trial of a grid on validation data, once for each point that shares its training."""

import sys

from ardiff.core.errors import UserError, exit_on_user_error
from ardiff.core.files import write_json, write_text
from ardiff.core.parts import HERE, users_errors
from ardiff.decoding.job import subset
from ardiff.mbr.selection import select
from ardiff.mbr.utility import Utility
from ardiff.metrics.diagnostics import diagnose
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.scoring import judging_as_planned, metric_values, score_outputs, taught_targets
from ardiff.pipeline.scoring_jobs import ValidateJob
from ardiff.pipeline.stage_list import is_gone
from ardiff.pipeline.workspace import DATA, PARAMS, POOLS, TRIALS, read_plan
from ardiff.reading.examples import read_split
from ardiff.reporting.analysis.names import quality_label, quality_metrics
from ardiff.results.grids import Validation
from ardiff.results.pools import read_pools


@judging_as_planned()
def validate(name: str) -> None:
    current_code(f"validate/{name}")
    job, found = read_plan(ValidateJob, f"validate/{name}"), {}
    valid, taught = list(read_split(DATA / job.dataset, "valid")), taught_targets(DATA / job.dataset)
    for point, pool in job.pools.items():
        pools, utility = (
            read_pools(POOLS / name / f"{pool.name}.jsonl"),
            Utility.chosen(job.mbr.utility, PARAMS),
        )
        outputs = [texts[0] for texts in (pools if pool.ranked else select(pools, [pool.k], utility))]
        write_text(TRIALS / name / f"{pool.name}-k{pool.k}.txt", "".join(f"{text}\n" for text in outputs))
        examples = [valid[i] for i in sorted(subset(len(valid), pool.sources))]
        sources, references = [each.source for each in examples], [each.references for each in examples]
        scores, _ = score_outputs(outputs, references, None, job.scoring, point, sources, taught)
        first = {score.metric: score for score in scores if score.protocol == scores[0].protocol}
        deciding = quality_metrics(first)
        if why := next(filter(None, (first[metric].not_measured for metric in deciding)), None):
            raise UserError(f"a grid is judged by {quality_label(deciding)}, which was not measured: {why}")
        found[point] = result = Validation(
            n=len(outputs),
            scores=metric_values(scores),
            deciding=deciding,
            repeat_rate=diagnose(outputs, references)["repeat_rate"],
        )
        print(f"{point}: {result.quality:.2f} {quality_label(deciding)} on validation data")
    write_json(TRIALS / name / "scores.json", {point: each.model_dump() for point, each in found.items()})


if __name__ == "__main__":
    with exit_on_user_error(), users_errors(HERE):
        if not is_gone("validate", sys.argv[1]):
            validate(sys.argv[1])
