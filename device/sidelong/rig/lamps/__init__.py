"""The lamps that a station works: which one lights each frame, and a driver for each way of switching them."""
