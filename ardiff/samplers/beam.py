"""Beam search, with k beams."""

from ardiff.samplers.shared.search import Search


class Beam(Search):
    def layout(self, k: int) -> tuple[int, int, float]:
        return 1, k, 0.0
