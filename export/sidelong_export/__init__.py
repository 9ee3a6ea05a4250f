"""Turns checkpoints into a checked model bundle."""
