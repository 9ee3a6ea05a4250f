"""Outputs that a match triggers, one file per driver."""
