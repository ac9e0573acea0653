"""Everything in params.yaml that decides one model's weights."""

from typing import Any

from ardiff.core.parts import Choice
from ardiff.core.settings import Settings
from ardiff.models.architecture import Architecture
from ardiff.training.distillation import DistillationSettings
from ardiff.training.settings import TrainingSettings
from ardiff.training.start import Start


class TrainJob(Settings):
    dataset: str
    architecture: Architecture
    training: TrainingSettings
    seed: int
    bleu_words: str = "13a"  # sacreBLEU's tokenizer, for validation
    rouge: Choice | None = None  # the protocol that validation uses, if its metric is rouge
    teacher: str | None = None
    distillation: DistillationSettings | None = None  # given exactly when there is a teacher
    imported: str | None = None  # a model folder that is taken in place of training
    imported_hash: str | None = None
    start: Start | None = None

    @property
    def continues(self) -> str | None:
        """The folder that it starts from, unless that is its teacher's."""
        inherits = self.distillation and self.distillation.weights
        return self.start.folder if self.start and not inherits else None

    def parameters(self) -> dict[str, Any]:
        """As a tracker should show them, with the keys that runs are compared by at the top level."""
        architecture, family = self.architecture.model_dump(exclude={"source_form"}), self.architecture.family
        # `recipe` is the key under which the first release logged a family's own settings.
        architecture |= {"family": family.name, "recipe": family.settings, "anchor": self.architecture.anchor}
        how: dict[str, Any] = (
            {"imported": self.imported} if self.imported else {"training": self.training.model_dump()}
        )
        taught = self.model_dump(include={"teacher", "distillation"}, exclude_none=True)
        how |= {"start": self.continues} if self.continues else {}
        return {"dataset": self.dataset, "seed": self.seed, **architecture, **how, **taught}
