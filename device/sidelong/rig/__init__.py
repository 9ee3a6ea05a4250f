"""Drivers for cameras, stages and outputs."""
