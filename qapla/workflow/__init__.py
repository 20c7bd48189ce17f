"""What the commands do, as functions: train, pull, run the notebooks, sweep."""
