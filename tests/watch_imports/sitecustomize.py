"""On PYTHONPATH, this makes each stage note the files that it really imported, in the folder IMPORTS_SEEN."""

import atexit
import json
import os
import sys
from pathlib import Path


@atexit.register
def note():
    _, flag, script, *key = [*sys.orig_argv, "", ""][: max(3, len(sys.orig_argv))]
    if flag == "-m" and script.startswith("stages."):
        files = (
            Path(file) for module in list(sys.modules.values()) if (file := vars(module).get("__file__"))
        )
        here = [file.relative_to(Path.cwd()).as_posix() for file in files if file.is_relative_to(Path.cwd())]
        path = Path(os.environ["IMPORTS_SEEN"], script.removeprefix("stages."), *key).with_suffix(".json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([*here, script.replace(".", "/") + ".py"]))
