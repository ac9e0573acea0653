"""What every model has, whatever its family."""
