"""Counting the floating-point operations of a network's matrix products."""

from ardiff.models.settings import Architecture


class Cost:
    """Operations for sources of S tokens and targets of N, with a vocabulary of V."""

    def __init__(self, architecture: Architecture, V: int, S: float, N: float) -> None:
        network = architecture.network
        D, d, layers = network.width, network.embedding_size, network.decoder_layers
        self.encoder = S * (network.encoder_layers * (24 * D * D + 4 * S * D) + layers * 4 * D * D)
        self.decoder = N * layers * (36 * D * D + 4 * (N + S) * D)
        self.time = 0.0
        if architecture.family in ("ardiff", "genie"):
            self.decoder += N * (8 * D * (D + d) + 2 * d * V)
            self.time = N * layers * 8 * d * (d + D)
        else:
            self.decoder += N * 2 * D * V
        # ardiff-plus makes a first guess, with no gradient, at each training step.
        self.guess = self.decoder if architecture.recipe else 0.0

    def training(self) -> float:
        """Of one pair, forward and backward."""
        return 3 * (self.encoder + self.decoder + self.time) + self.guess

    def decoding(self, steps: int, k: int) -> float:
        """Of one source."""
        return self.encoder + steps * k * self.decoder
