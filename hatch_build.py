"""Gives a wheel or an sdist the manifest that names its commit. See ardiff/core/commit.py."""

import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Manifest(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":  # it runs the clone itself
            return
        sys.path.insert(0, self.root)
        from ardiff.core.commit import MANIFEST, running_code
        from ardiff.core.files import write_json
        from ardiff.formats.experiment_folder import FORMAT

        self.scratch = tempfile.TemporaryDirectory()
        write_json(file := Path(self.scratch.name, MANIFEST), {"format": FORMAT, **running_code()})
        build_data["force_include"][str(file)] = MANIFEST.as_posix()
