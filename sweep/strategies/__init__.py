"""Ways to choose which trials the engine trains, and for how long."""
