"""From stored results to a report."""
