"""Figures. Each function returns a matplotlib figure, which shows when it ends a cell."""
