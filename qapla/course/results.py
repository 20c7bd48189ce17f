"""Scores and plots of a text, a run or a benchmark, as the notebooks use them."""

from qapla.analysis.baselines import baselines as baselines
from qapla.analysis.baselines import scores_table as scores_table
from qapla.analysis.plots.corpus import label_key as label_key
from qapla.analysis.plots.corpus import plot_contents as plot_contents
from qapla.analysis.plots.corpus import plot_successors as plot_successors
from qapla.analysis.plots.model import plot_trust as plot_trust
from qapla.analysis.replay import replay_host as replay_host
from qapla.bench.tables import render

benchmark_tables = render
