"""Cameras, one file per driver."""
