"""The public calls, each once, with its options. The command line is a thin layer on these."""
