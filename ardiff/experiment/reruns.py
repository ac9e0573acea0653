"""What `dvc repro` would run, and why: today's plan against the one that each stage last ran with."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ardiff.core.files import json_bytes
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.dvc_commands import dvc, lock_records, stage_name, stale_stages
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.workspace import PLAN, POOLS

_MOST_NAMED = 4


def _changed_keys(then: Any, now: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in now | then:
            yield from _changed_keys(then.get(key), now.get(key), f"{prefix}{key}.")
    elif then != now:
        yield prefix.removesuffix(".")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _explain(name: str, now: Any, earlier: Path) -> str:
    """How one file of the plan has changed. DVC's cache has its earlier content, unless that was cleared."""
    if name.startswith("inputs/"):
        return "its data files changed"
    is_code, then = name.startswith("code/"), json.loads(earlier.read_bytes()) if earlier.is_file() else None
    if then is None:
        return f"its {'code' if is_code else 'settings'} changed"
    if is_code:
        return f"its code changed ({_listed(CodeList(**now).changes_since(CodeList(**then)))})"
    return f"its settings changed ({_listed(list(_changed_keys(then, now)))})"


def _overlap(first: str, second: str) -> bool:
    return Path(first).is_relative_to(second) or Path(second).is_relative_to(first)


def reruns(plan: Plan) -> dict[str, str]:
    """The reason for each stage that would run, in the pipeline's order."""
    locked = lock_records()
    stages = [stage_name(job, plan.params.students) for job in plan.jobs()]
    if not locked:
        return dict.fromkeys(stages, "it has not run yet")
    files, stale, cache = plan.files(), stale_stages(), Path(dvc("cache", "dir").strip(), "files", "md5")
    reasons: dict[str, str] = {}
    for stage in stages:
        if stage not in locked:
            reasons[stage] = "it has not run yet"
            continue
        deps, found = {dep["path"]: dep.get("md5", "") for dep in locked[stage].get("deps", [])}, []
        for path, md5 in deps.items():
            name = path.removeprefix(f"{PLAN.as_posix()}/")
            if (
                name in files
                and hashlib.md5(json_bytes(files[name]), usedforsecurity=False).hexdigest() != md5
            ):
                found.append(_explain(name, files[name], cache / md5[:2] / md5[2:]))
        for change in stale.get(stage, []):
            if isinstance(change, str):
                found.append(f"DVC says: {change}")
            else:
                paths = {path: how for each in change.values() for path, how in each.items()}
                found += [f"{path} is {how}" for path, how in paths.items() if not _overlap(path, str(PLAN))]
        if not found:
            earlier = [other for other in reasons if _feeds(other, locked.get(other), deps)]
            found = [f"only if the output of {_listed(earlier)} changes"] * bool(earlier)
        if found:
            reasons[stage] = "; ".join(found)
    return reasons


def _feeds(stage: str, locked: dict[str, Any] | None, deps: dict[str, str]) -> bool:
    if locked is None:  # a new model's outputs land in the folders that the last stages read whole
        return stage.startswith("decode") and POOLS.as_posix() in deps
    return any(_overlap(out["path"], dep) for out in locked.get("outs", []) for dep in deps)


def describe_reruns(plan: Plan) -> str:
    reasons = reruns(plan)
    if not reasons:
        return "Everything is up to date."
    if len(reasons) == len(plan.jobs()) and set(reasons.values()) == {"it has not run yet"}:
        return "Nothing has run yet."
    return "\n".join(["`dvc repro` would run:", *(f"  {stage}: {why}" for stage, why in reasons.items())])
