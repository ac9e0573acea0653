"""Raw data to train, valid and test splits."""

import sys

from ardiff.core.errors import exit_on_user_error
from ardiff.corpus.prepare import prepare
from ardiff.corpus.settings import CorpusSettings
from ardiff.experiment.code_lists import current_code
from ardiff.experiment.own_files import clear_splits
from ardiff.experiment.workspace import DATA, read_plan

if __name__ == "__main__":
    with exit_on_user_error():
        current_code(f"prepare/{sys.argv[1]}")
        clear_splits(DATA / sys.argv[1])
        prepare(read_plan(CorpusSettings, f"prepare/{sys.argv[1]}"), DATA / sys.argv[1])
