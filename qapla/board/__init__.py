"""Boards: the serial link, the protocol, and the stand-ins for a chip."""
