"""Runs the networks of a model bundle."""
