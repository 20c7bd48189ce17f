"""The transformer in numpy: the reference for everything that the firmware computes."""
