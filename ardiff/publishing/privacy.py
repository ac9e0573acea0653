"""What a published report leaves out: the user's own texts, and where their files lie."""

import os
import re
from pathlib import Path
from typing import Any

from ardiff.pipeline.params import Params
from ardiff.pipeline.workspace import INPUTS
from ardiff.results.scores import Results

_ELSEWHERE = INPUTS / "elsewhere"
_OUTSIDE = r"(?:(?:~[\w.-]*|\.\.)[/\\]|[A-Za-z]:[/\\]|/(?=[^/\s][^/\n]*/))"  # how such a path begins
_IN_PROSE = re.compile(rf"""(?<![\w/.~*<-])(?<!\w:)(?!/[^/\s]*\s){_OUTSIDE}[^\s'"`,;|()\[\]{{}}]+""")
_TEXTS = ("samples", "trajectories", "prompt")  # under these keys, nothing is a path


def without_own_texts(results: Results, params: Params) -> Results:
    """A model's outputs count as such texts, since they repeat its references."""
    own = {name for name, dataset in results.datasets.items() if dataset.corpus == "files"}
    withheld = {"samples": [], "withheld": True}
    rows = [
        row.model_copy(update=withheld) if row.dataset in own or row.split.startswith("test-") else row
        for row in results.results
    ]
    traced = {each.split for each in params.experiments.values() if each.kind == "trajectory"}
    if traced - {"valid", "test"}:  # a trajectory does not say from which split it is
        own |= {name for name, dataset in params.datasets.items() if dataset.corpus.tests}
    paths = [path for path in results.trajectories if results.models[path.model].dataset not in own]
    return results.model_copy(update={"results": rows, "trajectories": paths})


class Places:
    """Rewrites paths: from the experiment folder if they lie in it, and else as data/elsewhere/<name>."""

    def __init__(self) -> None:
        self._elsewhere: dict[Path, Path] = {}
        self._written: dict[str, str] = {}

    def _rewritten(self, written: str) -> str:
        path = Path(os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111, which knows no error
        path = path.resolve() if path.name == ".." else path.parent.resolve() / path.name
        if path.is_relative_to(Path.cwd()) and path.exists():
            return path.relative_to(Path.cwd()).as_posix()
        if path not in self._elsewhere:
            name = "home" if path.name == Path.home().name else path.name
            namesakes = sum(place.name == name for place in self._elsewhere.values())
            self._elsewhere[path] = _ELSEWHERE / (str(namesakes + 1) if namesakes else "") / name
        return self._elsewhere[path].as_posix()

    def hidden_in_prose(self, text: str) -> str:
        """Such as a comment or a message. Where a path has spaces, only a known one is found whole."""
        folders = {f"{Path.cwd()}/": "", f"{Path.home()}/": "~/"}
        for known, new in (*sorted(self._written.items(), reverse=True), *folders.items()):
            text = text.replace(known, new) if " " in known else text
        return _IN_PROSE.sub(lambda found: self._rewritten(found[0]), text)

    def hidden(self, content: Any) -> Any:
        """Lists and mappings are changed in place, which keeps the layout of YAML."""
        if isinstance(content, str):
            if re.match(_OUTSIDE, content) or re.fullmatch(r"/[^\s/]+", content):
                return self._written.setdefault(content, self._rewritten(content))
            return self.hidden_in_prose(content)
        if isinstance(content, dict | list):
            for key, value in list(content.items() if isinstance(content, dict) else enumerate(content)):
                if key not in _TEXTS and (new := self.hidden(value)) is not value and new != value:
                    content[key] = new
        return content
