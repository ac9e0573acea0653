"""Finding published files: the user's copy first, then the download cache, then the network."""

import errno
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.files import exclusively

RETRIES = 3
_TIMEOUT_SECONDS = 15
_BERT, _BERT_REVISION = "bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594"
_BERT_SHA256 = "ce64fce797c24f68df90b40a3f74f579b336a493db14bd583fd520ea0d8c9a98"  # of its tokenizer.json

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the Hub's client reads it once, on import


def local_folder(name: str) -> Path | None:
    """Where the user keeps their own copy of a data set, if they have said."""
    root = os.environ.get("ARDIFF_DATA_DIR")
    return Path(root).expanduser() / name if root else None


def find_local(name: str, *candidates: str) -> Path | None:
    """The first of `candidates` in the user's copy of a data set, gzipped or not."""
    folder = local_folder(name)
    paths = [folder / f"{file}{packing}" for file in candidates for packing in ("", ".gz")] if folder else []
    return next((path for path in paths if path.is_file()), None)


def find_all(name: str, files: Sequence[str], folders: Sequence[str] = ("",)) -> dict[str, Path]:
    """`files` by name, from the first of these folders of the user's copy that has them all; else nothing."""
    for folder in folders:
        found = {file: path for file in files if (path := find_local(name, str(Path(folder, file))))}
        if len(found) == len(files):
            return found
    return {}


def require_sample(name: str, files: Sequence[str], folders: Sequence[str]) -> list[Path]:
    if found := find_all(name, files, folders):
        return list(found.values())
    raise UserError(f"sample: true needs a local sample of {name}. {where_to_put(name, files)}")


def refuse_partial_copy(name: str, layouts: Iterable[tuple[Sequence[str], Sequence[str]]]) -> None:
    """Stop if the user has a folder for this data set, given that it fits no layout of (files, folders)."""
    folder = local_folder(name)
    if not folder or not folder.is_dir() or not any(folder.iterdir()):
        return
    lacks = [
        ", ".join([file for file in files if not find_all(name, [file], folders)] or files)
        for files, folders in layouts
    ]
    raise UserError(
        f"{folder} is not the whole data set: it lacks {'; or else '.join(lacks)}. "
        "Add those, or move the folder away to download the data, or set sample: true for a smoke run."
    )


def where_to_put(name: str, files: Iterable[str]) -> str:
    folder = local_folder(name) or f"$ARDIFF_DATA_DIR/{name} (set ARDIFF_DATA_DIR to any folder)"
    return f"To use a local copy, put {', '.join(files)} in {folder}."


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ardiff" / name


def download(name: str, url: str, check: Callable[[Path], bool], remedy: str) -> Path:
    """The cached copy of `url`. A file is kept in the cache only while it passes `check`."""
    path = cache_folder(name) / url.rpartition("/")[2]

    def fetch() -> None:
        import pooch  # slow to import
        from requests import RequestException

        pooch.get_logger().setLevel("WARNING")
        cache = pooch.Pooch(path.parent, "", {path.name: None}, {path.name: url}, retry_if_failed=RETRIES)
        try:
            cache.fetch(path.name, downloader=partial(_resume, path.with_name(f"{path.name}.part")))
        except RequestException as error:
            raise UserError(f"could not download {url} ({_reason(error)}). {remedy}") from None

    return _cached(path, url, fetch, check, remedy)


def download_from_hub(
    name: str,
    repository: str,
    revision: str,
    file: str,
    check: Callable[[Path], bool],
    remedy: str,
    kind: str = "dataset",
) -> Path:
    """Like `download`, for one file of a data set or a model on the Hugging Face Hub."""
    origin = f"{file} of {repository} on Hugging Face"

    def fetch() -> None:
        _from_hub(repository, file, remedy, repo_type=kind, revision=revision, local_dir=cache_folder(name))

    return _cached(cache_folder(name) / file, origin, fetch, check, remedy)


def fetch_verified(name: str, url: str, sha256: str, files_to_put: Iterable[str]) -> Path:
    """The user's copy of a file with a published checksum, or else a download of it."""
    check = partial(_has_checksum, sha256)
    local = find_local(name, url.rpartition("/")[2])
    if local and not check(local):
        raise UserError(f"{local} fails its checksum. Replace it with {url}, or delete it.")
    return local or download(name, url, check, where_to_put(name, files_to_put))


def fetch_bert_vocabulary() -> Path:
    if local := find_local(_BERT, "tokenizer.json", "vocab.txt"):
        return local
    remedy = where_to_put(_BERT, ["its tokenizer.json or vocab.txt"])
    check = partial(_has_checksum, _BERT_SHA256)
    return download_from_hub(
        _BERT, f"google-bert/{_BERT}", _BERT_REVISION, "tokenizer.json", check, remedy, kind="model"
    )


def _has_checksum(sha256: str, path: Path) -> bool:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == sha256


def _cached(
    path: Path, origin: str, fetch: Callable[[], None], check: Callable[[Path], bool], remedy: str
) -> Path:
    if path.is_file() and check(path):
        return path
    with exclusively(path.parent):
        if path.is_file() and check(path):  # another process fetched it meanwhile
            return path
        path.unlink(missing_ok=True)
        print(f"downloading {origin}", file=sys.stderr)
        fetch()
        if not check(path):
            path.unlink()
            raise UserError(f"{origin} gave a damaged or different file, which was discarded. {remedy}")
    return path


def _from_hub(repository: str, file: str, remedy: str, **options: Any) -> None:
    from huggingface_hub import hf_hub_download  # slow to import

    try:
        hf_hub_download(repository, file, **options)
    except Exception as error:  # the types depend on which HTTP client this version of the hub uses
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EACCES):
            raise
        raise UserError(
            f"could not download {repository} from Hugging Face ({_reason(error)}). {remedy}"
        ) from None


def _resume(part: Path, url: str, output: str, _: object) -> None:
    """A downloader for pooch, which would otherwise start each attempt from the first byte."""
    from pooch import HTTPDownloader

    with part.open("ab") as file:

        def start_over_if_told(response: Any, **_: object) -> None:
            if response.status_code in (HTTPStatus.OK, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
                file.truncate(0)

        headers = {"Accept-Encoding": "identity"} | (
            {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
        )
        options = {"headers": headers, "hooks": {"response": start_over_if_told}, "timeout": _TIMEOUT_SECONDS}
        HTTPDownloader(progressbar=sys.stderr.isatty(), **options)(url, file, None)
    part.replace(output)


def _reason(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"HTTP status {status}" if status else type(error).__name__
