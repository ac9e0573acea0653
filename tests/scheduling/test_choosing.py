"""The scheduler's decisions, against what a person would work out by hand."""

import random
from dataclasses import replace

import pytest

from ardiff.core.errors import UserError
from ardiff.pipeline.needs import Need
from ardiff.pipeline.runtime import Runtime
from ardiff.scheduling.choosing import Queue, default_jobs
from ardiff.scheduling.graph import narrowed
from ardiff.scheduling.machine import Machine

GB = 1e9
LAPTOP = Machine(cores=8, memory=32 * GB, free_memory=30 * GB)
GRAPH = {
    "plan": {"data/big.dvc"},
    "data/big.dvc": set(),
    "notes.dvc": set(),
    "train@alone": {"plan"},
    "train@teacher": {"plan"},
    "distil@a": {"train@teacher"},
    "distil@b": {"train@teacher"},
    "report": {"train@alone", "distil@a", "distil@b"},
}
PIPELINE = narrowed(GRAPH, [])
LONG = {"train@alone": 5, "train@teacher": 3, "distil@a": 4, "distil@b": 1}


def needs(work, memory=GB, shares=None):
    return {stage: Need(work=float(each), memory=memory, shares=shares) for stage, each in work.items()}


def queue(needs, stale=LONG, memory=30 * GB):
    return Queue(PIPELINE, set(stale), needs, Runtime(), memory)


def all_that_start(queue):
    return list(iter(queue.take, None))


def test_targets_are_stages_or_groups_with_what_they_wait_for():
    assert set(PIPELINE) == set(GRAPH) - {"notes.dvc"}
    assert set(narrowed(GRAPH, ["train"])) == {"train@alone", "train@teacher", "plan", "data/big.dvc"}
    assert set(narrowed(GRAPH, ["distil@b"])) == {"distil@b", "train@teacher", "plan", "data/big.dvc"}
    with pytest.raises(UserError, match=r"no stage 'train@teachr'\. Did you mean 'train@teacher'"):
        narrowed(GRAPH, ["train@teachr"])


def test_the_longest_chain_starts_before_the_longest_stage():
    assert all_that_start(queue(needs(LONG))) == ["train@teacher", "train@alone"]


def test_a_stage_is_left_out_unless_it_or_an_earlier_one_is_stale():
    assert queue(needs(LONG), stale=["distil@a"]).left == {"distil@a", "report"}
    assert all_that_start(queue(needs(LONG), stale=[])) == []


@pytest.mark.parametrize(("free", "count"), [(30, 2), (15, 1), (1, 1)])
def test_no_more_start_than_memory_allows_but_always_one(free, count):
    assert len(all_that_start(queue(needs(LONG, memory=10 * GB), memory=free * GB))) == count


def test_the_students_of_one_teacher_take_turns():
    waiting = queue(needs({"distil@a": 4, "distil@b": 1}, shares="teacher"), stale=["distil@a", "distil@b"])
    assert all_that_start(waiting) == ["distil@a"]
    waiting.end("distil@a", succeeded=False)
    assert all_that_start(waiting) == ["distil@b"]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_stages_that_no_failure_precedes_run_and_in_order(seed):
    rng = random.Random(seed)
    graph = {f"s{i:02}": {f"s{j:02}" for j in range(i) if rng.random() < 0.2} for i in range(12)}
    failing, blocked = set(rng.sample(sorted(graph), 2)), set()
    for stage, earlier in graph.items():
        blocked |= {stage} if earlier & (failing | blocked) else set()
    waiting = Queue(graph, set(graph), needs({s: rng.random() for s in graph}), Runtime(), 3.5 * GB)
    running, ended = [], set()
    while running := running + all_that_start(waiting):
        assert len(running) <= 3 and all(graph[stage] <= ended for stage in running)
        ended.add(stage := running.pop(rng.randrange(len(running))))
        waiting.end(stage, stage not in failing)
    assert ended == set(graph) - blocked and waiting.left == blocked


@pytest.mark.parametrize(
    ("work", "machine", "runtime", "jobs", "threads"),
    [
        ([1] * 20, LAPTOP, {}, 8, "1"),
        ([1, 1], LAPTOP, {}, 2, "4"),
        ([100, 1, 1, 1], LAPTOP, {}, 1, "8"),
        ([1] * 20, replace(LAPTOP, memory=2.5 * GB), {}, 2, "4"),
        ([1] * 20, replace(LAPTOP, threads=3), {}, 2, "3"),
        ([1] * 20, LAPTOP, {"processes": 4}, 2, "1"),
        ([1] * 20, replace(LAPTOP, one_device=True), {}, 1, "8"),
        ([100, 1], replace(LAPTOP, cards=("0", "1", "2", "3")), {}, 4, "2"),
    ],
)
def test_cores_are_shared_among_the_stages_that_can_use_them(work, machine, runtime, jobs, threads):
    models, runtime = needs({f"train@{i}": each for i, each in enumerate(work)}), Runtime(**runtime)
    assert default_jobs({stage: set() for stage in models}, models, runtime, machine) == jobs
    assert machine.share(0, jobs, runtime.processes)["OMP_NUM_THREADS"] == threads


@pytest.mark.parametrize(
    ("jobs", "processes", "cards"),
    [(3, 1, ["2", "5", "6"]), (2, 2, ["2,5", "6,7"]), (6, 1, ["2", "5", "6", "7", "9", "2"])],
)
def test_each_stage_gets_its_own_cards_of_those_that_are_visible(jobs, processes, cards):
    host = replace(LAPTOP, cards=("2", "5", "6", "7", "9"))
    assert [host.share(slot, jobs, processes)["CUDA_VISIBLE_DEVICES"] for slot in range(jobs)] == cards


def test_a_long_stage_gets_huge_pages_unless_the_user_has_tuned_the_allocator(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    assert LAPTOP.share(0, 1, 1)["GLIBC_TUNABLES"] == "glibc.malloc.hugetlb=1"
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.arena_max=2")
    assert LAPTOP.share(0, 1, 1)["GLIBC_TUNABLES"] == "glibc.malloc.arena_max=2"
