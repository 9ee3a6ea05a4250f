"""Upgrades what earlier releases stored. No other code knows an earlier format."""
