"""The browser as a board: one page that holds the firmware, and all that it needs to train."""
