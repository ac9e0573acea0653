"""Train and decode one packed ardiff model. This host needs torch, but no DVC, MLflow or network."""

# This file is the `__main__.py` of a packed job, so ardiff cannot be imported until the job is extracted.
import argparse
import io
import json
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

MANIFEST = "packed.json"
LIBRARIES = "libraries"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, help="Save and stop after this long. Run again to go on.")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
    parser.add_argument("--processes", type=int, default=1, help="One for each card.")
    parser.add_argument("--work", type=Path, default=Path(), help="Where the job's folder is made.")
    parser.add_argument("--results", type=Path, default=Path(), help="Where the result is written.")
    parser.add_argument("--part-mb", type=float, help="Cut the result into files of at most so many MiB.")
    return parser.parse_args()


def _extract(job: zipfile.ZipFile, manifest: dict[str, Any], parent: Path) -> Path:
    folder = parent.resolve() / f"{manifest['model']}-{manifest['fingerprint']}"
    done = folder / MANIFEST
    if not done.exists() or json.loads(done.read_text()) != manifest:
        job.extractall(folder, [name for name in job.namelist() if name != MANIFEST])
        job.extract(MANIFEST, folder)  # last, as it marks the folder as whole
    return folder


def _write_result(manifest: dict[str, Any], files: list[Path], folder: Path, part_mb: float | None) -> None:
    from ardiff.core.files import write_bytes

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        for file in files:
            archive.write(file)
    whole, name = content.getvalue(), f"{manifest['model']}-result.zip"
    size = max(1024, int(part_mb * 2**20)) if part_mb else len(whole)
    starts = range(0, len(whole), size)
    names = [f"{name}.{number:03}" for number in range(1, len(starts) + 1)] if starts[1:] else [name]
    for part, start in zip(names, starts, strict=True):
        write_bytes(folder / part, whole[start : start + size])
    for earlier in {*folder.glob(f"{name}*")} - {folder / part for part in names}:
        if earlier.suffix == ".zip" or earlier.suffix[1:].isdecimal():
            earlier.unlink()
    print(f"wrote {folder / name}{'.*' * (len(names) > 1)}. Take it home to `ardiff unpack`.", flush=True)


def _run(manifest: dict[str, Any], arguments: argparse.Namespace, results: Path) -> None:
    from ardiff.core.errors import Paused
    from ardiff.core.files import write_json
    from ardiff.pipeline.fingerprints import decoding_of, training_of
    from ardiff.pipeline.runtime import Context, Runtime
    from ardiff.pipeline.workspace import MODELS, PLAN, POOLS, TRAINING, read_plan
    from ardiff.training.checkpoint_files import newest_first
    from stages.decode import decode
    from stages.train import train

    def hand_back(files: list[Path]) -> None:
        _write_result(manifest, [file for file in files if file.is_file()], results, arguments.part_mb)

    name, context = manifest["model"], read_plan(Context, "context")
    given = {key: getattr(arguments, key) for key in ("minutes", "device", "processes")}
    runtime = Runtime.parse(given | {"checkpoint_seconds": context.runtime.checkpoint_seconds}, "options")
    write_json(
        PLAN / "context.json", Context(preset=context.preset, runtime=runtime, tracked=False).model_dump()
    )
    try:
        if not (TRAINING / name / "summary.json").exists():
            train(name)
    except Paused:
        hand_back(newest_first(training_of(name).checkpoints)[:1])
        raise
    trained = [*(MODELS / name).rglob("*"), *(TRAINING / name).rglob("*")]
    hand_back(trained)  # in case the host is taken away during decoding
    decode(name)
    manifest = manifest | {"decoding": decoding_of(name)}
    hand_back([*trained, *(POOLS / name).rglob("*")])


def main() -> None:
    arguments = _arguments()
    with zipfile.ZipFile(sys.argv[0]) as job:
        manifest = json.loads(job.read(MANIFEST))
        running = "{}.{}".format(*sys.version_info)
        if running != manifest["python"]:
            sys.exit(f"error: this job is for Python {manifest['python']}. Pack it with --python {running}.")
        folder = _extract(job, manifest, arguments.work)
    results, paths = arguments.results.resolve(), [str(folder), str(folder / LIBRARIES)]
    os.chdir(folder)
    sys.path[:1] = paths
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    try:
        from ardiff.core.errors import exit_on_user_error
        from ardiff.core.threads import share_cores

        share_cores()
        with exit_on_user_error():
            _run(manifest, arguments, results)
    except ModuleNotFoundError as error:
        sys.exit(
            f"error: this host lacks {error.name}. Install it, or pack the job with --carry and its name."
        )


if __name__ == "__main__":
    main()
