"""Scores and plots of a text, a run or a benchmark, as the notebooks use them."""

from qapla.analysis.comparison import replay_host as replay_host
from qapla.analysis.comparison import replay_numpy as replay_numpy
from qapla.analysis.comparison import steps_to_replay as steps_to_replay
from qapla.analysis.comparison import verdicts as verdicts
from qapla.analysis.plots import plot_comparison as plot_comparison
from qapla.analysis.plots import plot_learning as plot_learning
from qapla.analysis.plots import plot_screen as plot_screen
from qapla.analysis.report import render_report as render_report
from qapla.analysis.summary import board_samples as board_samples
from qapla.analysis.summary import facts as facts
from qapla.analysis.summary import stage_samples as stage_samples
from qapla.bench.tables import render
from qapla.commands.attach import diagnose as diagnose
from qapla.tasks.text.baselines import baselines as baselines
from qapla.tasks.text.baselines import scores_table as scores_table
from qapla.tasks.text.baselines import standing as standing
from qapla.tasks.text.report import example_sentence as example_sentence
from qapla.tasks.text.report import label_key as label_key
from qapla.tasks.text.report import plot_attention as plot_attention
from qapla.tasks.text.report import plot_contents as plot_contents
from qapla.tasks.text.report import plot_parses as plot_parses
from qapla.tasks.text.report import plot_standing as plot_standing
from qapla.tasks.text.report import plot_successors as plot_successors
from qapla.tasks.text.report import plot_surprise as plot_surprise
from qapla.tasks.text.report import plot_trust as plot_trust
from qapla.tasks.text.samples import copied_spans as copied_spans
from qapla.tasks.text.samples import glosses as glosses
from qapla.tasks.text.samples import measure_texts as measure_texts
from qapla.tasks.text.samples import texts_to_compare as texts_to_compare

benchmark_tables = render
