"""Which stages wait for which, as DVC sees it."""

import re
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

from ardiff.core.errors import UserError, suggest
from ardiff.pipeline.dvc_commands import dvc

Graph = dict[str, set[str]]  # each stage, with those whose outputs it reads


def read_graph() -> Graph:
    graph: Graph = {}
    for line in dvc("dag", "--dot").splitlines():
        match re.findall(r'"([^"]+)"', line):
            case [stage]:
                graph.setdefault(stage, set())
            case [earlier, later]:
                graph.setdefault(later, set()).add(earlier)
    return graph


def narrowed(graph: Graph, targets: Iterable[str]) -> Graph:
    """The targets and all that they wait for. A target is a stage, or a group such as `train`."""
    wanted = []
    for target in targets:
        if not (named := [stage for stage in graph if target in (stage, stage.partition("@")[0])]):
            names = sorted({*graph, *(stage.partition("@")[0] for stage in graph)})
            raise UserError(f"there is no stage '{target}'. {suggest(target, names)}")
        wanted += named
    # Like DVC, leave out by default the files that it only tracks, and the pipelines of other folders.
    wanted = wanted or [stage for stage in graph if ":" not in stage and not stage.endswith(".dvc")]
    kept: Graph = {}
    while wanted:
        if (stage := wanted.pop()) not in kept:
            kept[stage] = graph[stage]
            wanted += graph[stage]
    return kept


def chain_lengths(graph: Graph, work: Mapping[str, float]) -> dict[str, float]:
    """For each stage, the work of the longest chain that begins with it."""
    lengths = dict.fromkeys(graph, 0.0)
    for stage in reversed(list(TopologicalSorter(graph).static_order())):
        lengths[stage] += work.get(stage, 0.0)
        for earlier in graph[stage]:
            lengths[earlier] = max(lengths[earlier], lengths[stage])
    return lengths
