"""What machines and soil have in common: a logger's file, its frames, and their windows."""
