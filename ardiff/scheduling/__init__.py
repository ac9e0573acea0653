"""`ardiff repro`: running the pipeline's stages side by side, each through DVC."""
