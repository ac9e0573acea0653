"""The conversion between text and token ids."""
