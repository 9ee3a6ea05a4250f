"""Iris recognition that works when the eye is up to 50 degrees off the camera's axis."""
