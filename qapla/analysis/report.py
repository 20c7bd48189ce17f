"""A run as one web page that needs no other file, no script and no network."""

import base64

import jinja2
import matplotlib as mpl
from markupsafe import Markup, escape

from qapla.analysis.comparison import verdicts
from qapla.analysis.plots import plot_comparison, plot_learning, plot_screen
from qapla.analysis.summary import board_samples, facts, stage_samples
from qapla.options import as_keywords
from qapla.runs import Run
from qapla.style import Plot, png_bytes
from qapla.tables import Table

_SHARPNESS = 1.5  # Figures hold more pixels than they are shown with, for dense screens.


def render_report(run: Run) -> str:
    """The page, with whatever the run has: it may be unfinished, or not yet compared."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("qapla.analysis", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters.update(html=_html, as_keywords=as_keywords)
    with mpl.rc_context():
        return templates.get_template("report.html").render(
            run=run,
            facts=facts(run),
            screen=plot_screen(run.screen, run.board_kind) if run.screen else None,
            samples=[board_samples(run), stage_samples(run)] if run.samples else [],
            sections=run.task.sections(run) if run.has_model else [],
            learning=plot_learning(run, with_baseline=True) if run.has_model else None,
            verdicts=list(verdicts(run).values()),
            comparison=plot_comparison(run),
            settings=_settings(run),
        )


def _settings(run: Run) -> Table:
    settings = ", ".join(f"{key}={value}" for key, value in run.recipe.to_dict().items())
    hashes = [[k, v] for k, v in run.manifest.items() if k.endswith("sha256") and v]
    return Table(["what", "value"], [["recipe", settings], *hashes], verbatim=[1])


def _html(block: object) -> Markup:
    """A plot as an embedded picture. Tables and paragraphs have their own HTML."""
    if not isinstance(block, Plot):
        return escape(block)
    width = round(block.get_figwidth() * block.dpi)
    if not block.images:  # A picture placed pixel for pixel must keep its scale.
        block.set_dpi(block.dpi * _SHARPNESS)
    image = Markup('<img width="{}" alt="{}" src="data:image/png;base64,{}">')
    return image.format(width, block.description, base64.b64encode(png_bytes(block)).decode())
