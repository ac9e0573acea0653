"""Building blocks of several samplers."""
