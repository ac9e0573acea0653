"""Diverse beam search (Vijayakumar et al. 2016), with k groups of one beam."""

from pydantic import Field

from ardiff.samplers.shared.search import Search


class DiverseBeam(Search):
    label = "diverse beam"

    diversity_strength: float = Field(default=0.8, ge=0)

    def layout(self, k: int) -> tuple[int, int, float]:
        return k, 1, self.diversity_strength
