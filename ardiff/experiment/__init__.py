"""The upkeep of an experiment folder."""
