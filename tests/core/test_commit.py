"""Each way of getting ardiff's code must name the commit that git names, and notice edits."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from folders import Folder

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
FILES = ["pyproject.toml", "hatch_build.py", ".git_archival.txt", ".gitattributes", ".gitignore", "README.md"]
FILES += ["dvc.yaml", "params.yaml", "parts/README.md", "stages/__init__.py", "ardiff/__init__.py"]
FILES += [f"ardiff/core/{name}.py" for name in ("__init__", "commit", "errors", "files")]
FILES += [f"ardiff/formats/{name}.py" for name in ("__init__", "experiment_folder")]


def commit_all(folder):
    folder.run("git", "init")
    folder.run("git", "add", "--all")
    folder.run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--message", folder.path.name)
    return folder.run("git", "rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def clone(tmp_path):
    """It lies in another repository, as does all that is made from it."""
    (tmp_path / "notes.md").write_text("mine")
    commit_all(Folder(tmp_path))
    for name in FILES:
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    folder = Folder(tmp_path / "clone")
    folder.commit = commit_all(folder)
    return folder


def code(folder):
    asking = "import json; from ardiff.core.commit import running_code; print(json.dumps(running_code()))"
    return json.loads(folder.run(sys.executable, "-S", "-c", asking).stdout)


def state(folder):
    found = code(folder)
    return found["commit"], found["edited"]


def edit(folder):
    folder.edit("ardiff/core/errors.py", "warning: ", "beware: ")
    return folder


def built(source, kind):
    """Unpacked, which is all that installing does to a wheel's files."""
    place = source.path.with_name(f"{source.path.name}-{kind}")
    source.run(sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", place)
    shutil.unpack_archive(next(place.iterdir()), place, "zip" if kind == "wheel" else "gztar")
    return Folder(place if kind == "wheel" else next(place.glob("ardiff-*/")))


def test_a_clone_and_its_packages_have_one_commit_and_one_code(clone):
    (clone / "README.md").write_text("No code.")
    original, wheel, sdist = code(clone), built(clone, "wheel"), built(clone, "sdist")
    assert state(clone) == (clone.commit, False) and "stages/__init__.py" in original["files"]
    assert code(wheel) == code(sdist) == code(built(sdist, "wheel")) == original
    assert state(edit(wheel)) == state(edit(sdist)) == (clone.commit, True)


def test_an_edit_before_the_build_is_marked(clone):
    assert state(edit(clone)) == state(built(clone, "wheel")) == (clone.commit, True)


def test_an_archive_keeps_its_commit_in_a_repository_of_its_own(clone, tmp_path):
    clone.run("git", "archive", "--output", tmp_path / "source.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "source.zip", tmp_path / "source")
    commit_all(source := Folder(tmp_path / "source"))
    assert state(source) == state(built(source, "wheel")) == (clone.commit, False)


def test_a_bare_copy_does_not_take_the_commit_of_the_repository_around_it(clone, tmp_path):
    shutil.copytree(clone / "ardiff", tmp_path / "ardiff")
    shutil.rmtree(clone / ".git")
    assert state(clone) == state(Folder(tmp_path)) == (None, False)
