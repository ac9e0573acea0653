"""Where a model's tokenizer and first weights come from, if not from its data set and from chance."""

from ardiff.core.settings import Settings
from ardiff.models.architecture import CheckpointSettings


class Start(Settings):
    folder: str | None = None  # another model's, which may be its teacher
    checkpoint: CheckpointSettings | None = None  # given if there is no such folder
    digest: str | None = None  # of the user's folder
    source_length: int
    target_length: int

    @property
    def lengths(self) -> tuple[int, int]:
        return self.source_length, self.target_length
