"""Overlays, plots and report pages."""
