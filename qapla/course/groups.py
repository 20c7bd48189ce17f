"""What notebook 19 imports. It is apart because pandas is slow to import."""

from qapla.analysis.group_plots import plot_group_curves as plot_group_curves
from qapla.analysis.group_plots import plot_spread as plot_spread
from qapla.analysis.groups import agreement as agreement
from qapla.analysis.groups import group_runs as group_runs
from qapla.analysis.groups import groups_table as groups_table
from qapla.analysis.groups import runs_table as runs_table
