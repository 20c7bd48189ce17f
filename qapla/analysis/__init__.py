"""What a run shows: curves, baselines, judged samples, plots and the report."""
