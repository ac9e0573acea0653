"""Looking after an experiment folder, from making it to upgrading it."""
