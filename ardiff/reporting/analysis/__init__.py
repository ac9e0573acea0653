"""What the stored results say, before any of it is worded or drawn."""
