"""Going back to earlier settings without training again.

DVC's run cache skips a stage whose output persists, as a model's folder does. DVC's cache still has
the files, so other stages note which ones a training made, and the train stage fetches them.
"""

import hashlib
import shutil
from pathlib import Path

from ardiff.core.files import atomic, read_json, write_json
from ardiff.pipeline.dvc_commands import dvc, lock_records
from ardiff.pipeline.fingerprints import Training, checkpoints_of, fingerprints_under, training_of
from ardiff.pipeline.own_files import clear_training
from ardiff.pipeline.workspace import MARK, TRAINING, work_folder
from ardiff.training.checkpoint_files import newest_first

_OUTPUTS = "outputs.json"  # beside a training's checkpoints: DVC's hash of each output, by path


def note_trainings() -> None:
    """Those that dvc.lock records."""
    for stage, record in lock_records().items():
        name, outs = stage.partition("@")[2], {out["path"]: out.get("md5") for out in record.get("outs", ())}
        if (summary := TRAINING / name / "summary.json").as_posix() in outs and summary.is_file():
            found = hashlib.md5(summary.read_bytes(), usedforsecurity=False).hexdigest()
            if found == outs[summary.as_posix()]:
                write_json(checkpoints_of(name, read_json(summary)["fingerprint"]) / _OUTPUTS, outs)


def _noted(name: str, training: Training) -> Path | None:
    """Seeds and grids give one training several names, as when a trained model gets a grid."""
    if (own := training.checkpoints / _OUTPUTS).is_file():
        return own
    names = {note.parent.name.rpartition("-")[0] for note in work_folder("train").glob(f"*/{_OUTPUTS}")}
    others = sorted(other for other in names if MARK in name + other)
    folders = map(checkpoints_of, others, fingerprints_under(others, name, training.data_hash))
    return next(filter(Path.is_file, (folder / _OUTPUTS for folder in folders)), None)


def restore_training(name: str) -> bool:
    """False if there was no such training, it still has a checkpoint, or DVC's cache lacks some of it."""
    training = training_of(name)
    if newest_first(training.checkpoints) or not (note := _noted(name, training)):
        return False
    cache = Path(dvc("cache", "dir").strip(), "files", "md5")

    def cached(md5: str) -> Path:
        return cache / md5[:2] / md5[2:]

    files: dict[Path, Path] = {}
    for noted, md5 in read_json(note).items():
        out, folder, _, *rest = Path(noted).parts
        path = Path(out, folder, name, *rest)
        if md5.endswith(".dir") and cached(md5).is_file():
            files |= {Path(path, each["relpath"]): cached(each["md5"]) for each in read_json(cached(md5))}
        else:
            files[path] = cached(md5)
    if not all(map(Path.is_file, files.values())):
        return False
    clear_training(name)
    summary = read_json(files.pop(TRAINING / name / "summary.json"))
    for file, content in files.items():
        with atomic(file) as copy:
            shutil.copyfile(content, copy)
    write_json(TRAINING / name / "summary.json", summary | {"fingerprint": training.fingerprint})
    print(f"{name} was trained with these settings before, and comes from DVC's cache", flush=True)
    return True
