"""A run as one web page that needs no other file or network, and the tables on that page."""

import base64

import jinja2
import matplotlib as mpl
import numpy as np
from markupsafe import Markup, escape

from qapla.analysis.comparison import verdicts
from qapla.analysis.likeness import code_names
from qapla.analysis.plots import plot_comparison, plot_learning, plot_screen
from qapla.options import as_keywords
from qapla.progress import working
from qapla.runs import Run, names
from qapla.runs.curves import training_bits
from qapla.style import Plot, png_bytes
from qapla.tables import MISSING, Table, number

_SHARPNESS = 1.5  # Figures hold more pixels than they are shown with, for dense screens.
_BOARDS = {
    "esp32s3": "an ESP32-S3",
    "virtual": "the firmware built for the host computer, not a chip",
    "xtensa": "the firmware under QEMU's emulation of the processor, not a chip",
    names.NUMPY_ONLY: "trained in numpy only, with no firmware or board",
}


@working("writing the report")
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


def facts(run: Run) -> Table:
    manifest, unit = run.manifest, run.task.loss_unit
    done = manifest.get("step", manifest["steps"])
    rows = [
        ["board", f"{run.board_kind}: {_BOARDS.get(run.board_kind, 'unknown to this version')}"],
        ["recipe", f"{run.recipe.name}, seed {manifest['seed']}"],
        [run.task.folder, run.examples.describe()],
        ["steps", f"{done:,} of {manifest['steps']:,} ({manifest['state']})"],
        ["parameters", number(manifest.get("parameters"), ",")],
        ["memory, bytes", number(manifest.get("memory_bytes"), ",")],
        ["seconds on this board", number(manifest.get("seconds"), ",.1f")],
        [f"validation, {unit}", number(manifest.get("val_bpc"))],
    ]
    if manifest.get("test_bpc") is not None:
        rows.append([f"test, {unit}", number(manifest.get("test_bpc"))])
    if run.start:
        rows.insert(2, ["start", run.start])
    if code := code_names(run):
        rows.append(["your own code", ", ".join(code)])
        if places := manifest["numpy_only"].get("surrogates"):
            rows.append(["surrogate gradient, not checked", ", ".join(places)])
    if resumed := manifest.get("resumed_from_step"):
        rows.append(["resumed from step", f"{resumed:,}"])
    if instructions := manifest.get("instructions"):
        rows.append(["Xtensa instructions in training", f"{instructions['training']:,}"])
    if kernel := manifest.get("int8_kernels"):
        rows.append(["8-bit products", kernel])
    rows += [["WARNING", warning] for warning in manifest.get("warnings", ())]
    return Table(["run", run.name], rows)


def board_samples(run: Run, at_most: int = 12) -> Table:
    rows = [[line] for line in run.samples[:at_most]]
    return Table([f"written by the {run.board_name}"], rows, verbatim=[0])


def stage_samples(run: Run) -> Table:
    """What the board wrote as it trained, and at the end with its best model."""
    curve = run.curve("board")
    losses = training_bits(curve)
    rows = []
    for stage in run.stages:
        step = stage["step"]
        loss = float(np.interp(step, curve["step"], losses)) if losses.size else None
        rows += [[f"{step:,}", number(loss, ".2f"), sample] for sample in stage["samples"]]
    rows += [["best", MISSING, sample] for sample in run.samples[:1]]
    header = ["step", "training loss, bits", f"written by the {run.board_name}"]
    return Table(header, rows, verbatim=[2])


def _settings(run: Run) -> Table:
    settings = ", ".join(f"{key}={value}" for key, value in run.recipe.in_full().items())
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
