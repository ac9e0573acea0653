"""Reports that leave their experiment folder."""
