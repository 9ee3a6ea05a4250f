"""Trains Sidelong's networks on a workstation."""
