"""From a data set to its prepared splits."""
