"""The likeliest token at each position. All k candidates are the same."""

from ardiff.samplers.shared.search import Search


class Greedy(Search):
    def layout(self, k: int) -> tuple[int, int, float]:
        return 1, 1, 0.0
