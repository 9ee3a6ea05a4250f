"""The daemon: frame loops, attempts, capture sessions and events."""
