"""Ray-traced near-infrared eyes with exact labels."""
