"""The ways to decode, one to a file. `ardiff.models.sampler` has the interface."""
