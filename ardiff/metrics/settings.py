"""How outputs are scored."""

from pathlib import Path
from typing import Self

from pydantic import field_validator

from ardiff.core.errors import UserError
from ardiff.core.parts import HERE, Choice, find_at
from ardiff.core.settings import Settings
from ardiff.metrics.language import Language
from ardiff.metrics.protocol import ScoringProtocol


class ScoringSettings(Settings):
    protocols: list[Choice] = [Choice(name="bleu")]
    # Each of these goes to the protocols that declare it, unless a protocol's own entry sets it.
    language: Language | None = None  # of the outputs
    lowercase: bool | None = None
    drop_repeats: bool | None = None

    @field_validator("protocols")
    @classmethod
    def _some_and_distinct(cls, protocols: list[Choice]) -> list[Choice]:
        if not protocols or len({choice.name for choice in protocols}) < len(protocols):
            raise ValueError("should name at least one protocol, and each only once.")
        return protocols

    def chosen(self, origin: object, *keys: str, home: Path = HERE) -> dict[str, ScoringProtocol]:
        """The protocols by name, in order. These settings stood in `origin` under `keys`."""
        shared = self.model_dump(exclude={"protocols"})
        protocols = {}
        for place, choice in enumerate(self.protocols):
            where = (*keys, "protocols", str(place))
            protocol = find_at(ScoringProtocol, choice.name, origin, *where, home=home)
            protocols[choice.name] = protocol.parse(
                protocol.declared(shared) | choice.settings, origin, *where
            )
        return protocols

    def pinned(self, origin: object, *keys: str) -> Self:
        """With what each protocol holds fixed, such as a model's revision, so that a change scores again."""
        choices = []
        for choice, protocol in zip(self.protocols, self.chosen(origin, *keys).values(), strict=True):
            try:
                choices.append(choice.changed(**protocol.pinned()))
            except UserError as error:
                raise UserError(f"{origin}: {'.'.join(keys)}: {choice.name}: {error}") from None
        return self.model_copy(update={"protocols": choices})
