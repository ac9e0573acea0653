"""Kill a small whole pipeline at seeded random moments, and check that it ends as an undisturbed one does.

    python tests/kills.py --kills 100 --seed 0
    python tests/kills.py --kills 20 --jobs 2     # kills `ardiff repro`, and compares it with `dvc repro`

A pipeline is a row of stretches: each stage's process, and DVC's bookkeeping before and after it. A moment is
a random share of a stretch's CPU time or of its writes, so a busy machine does not move it. Needs Linux.
"""

import argparse
import compileall
import os
import random
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from folders import Folder, stop

PARAMS = """\
preset: kills
runtime: {device: cpu, checkpoint_seconds: 0}
datasets:
  toy:
    corpus: {name: grammar, grammar: {train: 100, valid: 4, test: 6}}
    tokenizer: {vocab_size: 300, source_length: 32, target_length: 16}
    network: {width: 16, heads: 2, encoder_layers: 1, decoder_layers: 1, embedding_size: 8, timesteps: 50}
    training:
      {steps: 75, batch_size: 4, optimizer: muon, learning_rate: 0.02, validation: {every: 50, steps: 2}}
    scoring: {protocols: [bleu]}
models:
  teacher: {dataset: toy, family: ardiff}
experiments:
  main: {models: ["*"], steps: [2], k: [3]}
"""
STUDENT = "students:\n  student: {dataset: toy, family: ardiff-plus, teacher: teacher}\n"
START = "DVC, starting"
WRITES, CPU = 0, 1  # in the order of a stage's kills, since a stage that resumes writes less
MAY_DIFFER = ("seconds", "train_seconds", "run_id")


class Moment(NamedTuple):
    stretch: int
    clock: int
    reading: float


def clocks(process):
    return process.io_counters().write_count, sum(process.cpu_times()[:2])


def running_stage(dvc):
    """The process of the stage that DVC is running, and its name."""
    for child in dvc.children(recursive=True):
        with suppress(psutil.Error):
            words = child.cmdline()
            if words[1:2] == ["-m"] and words[2].startswith("stages.") and words[2] != "stages.preview":
                return child, " ".join(words[2:]).removeprefix("stages.")
    return None, None


def watch(process):
    """Until `dvc repro` ends, keep giving the stretch that it is in, and that stretch's clocks."""
    dvc, stage, stretch, began = psutil.Process(process.pid), None, START, (0, 0)
    while process.poll() is None:
        with suppress(psutil.Error):
            if stage and not stage.is_running():
                stage, stretch, began = None, f"DVC, after {stretch}", clocks(dvc)
            if not stage and (found := running_stage(dvc))[0]:
                (stage, stretch), began = found, (0, 0)
            yield stretch, [now - then for now, then in zip(clocks(stage or dvc), began, strict=True)]
        time.sleep(0.004)


def undisturbed(folder):
    """Each stretch, in order, with the last reading of its clocks."""
    with folder.background("dvc", "repro") as process:
        lengths = dict(watch(process))
        assert process.wait() == 0, folder.log.read_text()
    return lengths


def draw(lengths, count, rng):
    """At most one moment by each clock of each stage, and one in each stretch of DVC's."""
    moments = [
        Moment(i, clock, rng.random() * length[clock])
        for i, (stretch, length) in enumerate(lengths.items())
        for clock in ((CPU,) if stretch.startswith("DVC") else (CPU, WRITES))
    ]
    return sorted(rng.sample(moments, min(count, len(moments))))


def follow_advice(folder):
    """What a user does when `dvc repro` fails: ask `ardiff check`, and run the command that it names."""
    advice = folder.run("python", "-m", "ardiff", "check", fails=True).stderr
    print(f"  {advice.strip()}", flush=True)
    command = re.search(r"[Rr]un `(ardiff [^`]*)`", advice)
    assert command, folder.log.read_text() + advice
    folder.run("python", "-m", *shlex.split(command[1]))


def run_until(folder, moment, order, repairs):
    """The stretch in which the kill fell, or None if the pipeline finished first."""
    for repaired in (False, True):
        with folder.background("dvc", "repro") as process:
            for stretch, readings in watch(process):
                place = order.index(stretch), readings[moment.clock if moment else CPU]
                # DVC may have finished by itself since the reading.
                if moment and place >= (moment.stretch, moment.reading) and stop(process) < 0:
                    return stretch
            status = process.wait()
        said = folder.log.read_text()
        assert "Traceback" not in said and not (status and repaired), said
        if status == 0:
            return None
        follow_advice(folder)
        repairs.append(said)


def outcome(folder):
    files = ["out/models/*/*", "out/pools/*/*.jsonl", "out/outputs/*/*.txt", "out/training/*/loss.json"]
    found = {
        str(f.relative_to(folder.path)): f.read_bytes() for each in files for f in folder.path.glob(each)
    }
    rows = [{key: row[key] for key in row if key not in MAY_DIFFER} for row in folder.results()]
    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        runs = store.execute("SELECT name, status FROM runs ORDER BY 1, 2").fetchall()
        points = store.execute(
            "SELECT name, key, step, CASE WHEN key LIKE '%seconds' THEN 0 ELSE value END "
            "FROM metrics JOIN runs USING (run_uuid) ORDER BY 1, 2, 3"
        ).fetchall()
        known = {run_id for (run_id,) in store.execute("SELECT run_uuid FROM runs")}
    assert {row["run_id"] for row in folder.results() if row["origin"] == "measured"} <= known
    assert runs and all(status == "FINISHED" for _, status in runs), runs
    return found | {"results.csv": rows, "MLflow's runs": runs, "MLflow's points": points}


def fresh_copies(home, params):
    Folder(home).run("ardiff", "init", "fresh")
    (home / "fresh/params.yaml").write_text(params)
    compileall.compile_dir(home / "fresh", quiet=1)
    return lambda name: Folder(shutil.copytree(home / "fresh", home / name))


def compare(folder, expected):
    found = outcome(folder)
    differing = [name for name in expected | found if expected.get(name) != found.get(name)]
    assert not differing, f"{folder.path} differs from the undisturbed pipeline in {differing}"
    assert folder.repro() == [] and folder.statuses("report") == ["FINISHED"]


def survive_side_by_side(home, kills, seed, jobs):
    """Stages overlap here, so a moment is a random time. One kill in three hits the scheduler alone."""
    rival = "models:\n  rival: {dataset: toy, family: genie}\n"
    copy, rng = fresh_copies(home, PARAMS.replace("models:\n", rival) + STUDENT), random.Random(seed)
    reference, began, done = copy("undisturbed"), time.monotonic(), 0
    reference.repro()
    longest, expected = (time.monotonic() - began) / 3, outcome(reference)
    while done < kills:
        folder, status = copy(f"from-kill-{done + 1}"), None
        with ExitStack() as stack:  # what outlives a scheduler is left for the next one to find
            while status != 0:
                process = stack.enter_context(folder.background("ardiff", "repro", "--jobs", str(jobs)))
                try:
                    status = process.wait(rng.uniform(0, longest) if done < kills else None)
                    assert status == 0, folder.log.read_text()
                except subprocess.TimeoutExpired:
                    (os.kill if rng.random() < 1 / 3 else os.killpg)(process.pid, signal.SIGKILL)
                    process.wait()
                    ended = re.findall(r"(?m)^(\S+) finished after", folder.log.read_text())
                    print(f"kill {(done := done + 1)}: after {', '.join(ended) or 'no stage'}", flush=True)
        compare(folder, expected)
        print(f"after {done} kills: the same weights, results and MLflow runs", flush=True)


def survive(home, kills, seed, student=True):
    """How many kills fell in each stretch, and the number of repairs. Raises if any outcome differs."""
    copy = fresh_copies(home, PARAMS + STUDENT * student)
    reference, rng, fell, repairs = copy("undisturbed"), random.Random(seed), Counter(), []
    lengths = undisturbed(reference)
    order, expected = list(lengths), outcome(reference)
    while fell.total() < kills:
        folder = copy(f"from-kill-{fell.total() + 1}")
        for moment in [*draw(lengths, kills - fell.total(), rng), None]:
            if (stretch := run_until(folder, moment, order, repairs)) is None:
                break
            fell[stretch] += 1
            print(f"kill {fell.total()}: {stretch}", flush=True)
        compare(folder, expected)
        print(f"after {fell.total()} kills: the same weights, results and MLflow runs", flush=True)
    return {stretch: fell[stretch] for stretch in order}, len(repairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options, home = parser.parse_args(), Path(tempfile.mkdtemp(prefix="kills-"))
    print(f"working in {home}, which is kept if a check fails", flush=True)
    if options.jobs:
        survive_side_by_side(home, options.kills, options.seed, options.jobs)
    else:
        fell, repairs = survive(home, options.kills, options.seed)
        print(*(f"{count:4}  {stretch}" for stretch, count in fell.items()), sep="\n")
        print(f"{sum(fell.values())} kills, of which {repairs} needed `ardiff check --repair`")
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
