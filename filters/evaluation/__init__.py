"""Computing channels on images, from a closed form or on the simulator."""
