"""Running a trained model on many sources."""
