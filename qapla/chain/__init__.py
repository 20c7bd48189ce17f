"""Executing notebooks through papermill. What they themselves call is in qapla/course/."""
