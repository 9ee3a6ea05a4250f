"""Cameras and stages, one file per driver."""
