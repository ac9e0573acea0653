"""From a file, as people save it, to examples."""
