"""What torch reads from the environment as it starts."""

import os


def share_cores() -> None:
    """Call before torch is imported, as its OpenMP library reads the environment only then.

    By default an idle thread spins, and keeps the core from another program's thread that has work.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def use_huge_pages() -> None:
    """Call before torch is imported. Linux otherwise spends half of a large model's step on page faults."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
