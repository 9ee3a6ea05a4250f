"""The daemon: frame loop, attempts and their results."""
