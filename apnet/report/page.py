"""report.html, and its figures as files."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2
import pandas as pd

from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.metrics.accuracy import Row
from apnet.report.accuracy import FIGURES, accuracy_plots
from apnet.report.convergence import convergence_plots
from apnet.report.network import network_plot
from apnet.report.selection import Selection
from apnet.report.style import paper, render
from apnet.report.tables import page_tables, topology_table
from apnet.results.cautions import ONE_DROP, cautions
from apnet.results.reading import Results, load
from apnet.results.storage import as_csv, writable, write_file

_OUR_FIGURES = re.compile(
    rf"(accuracy|convergence|bits|users|map|({'|'.join(FIGURES)})_vs_(?P<setting>\w+))\.(pdf|png)"
)


def write_report(results: Results | PathLike, folder: PathLike | None = None) -> Path:
    """Write report.html, figures/ and topologies.csv, by default into the study's own folder.

    >>> import apnet
    >>> results = apnet.simulate(receiver="pilot", frames=8, quiet=True)
    >>> write_report(results, "pilots").as_posix()
    'pilots/report.html'
    """
    results = results if isinstance(results, Results) else load(results)
    target, selection = _target(results, folder), Selection(results)
    with paper():
        plots = [
            *accuracy_plots(selection),
            *convergence_plots(results, selection),
            network_plot(results, selection),
        ]
        files = {name: content for plot in plots for name, content in render(plot).items()}
    topologies = topology_table(results)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("apnet.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        record=results.record,
        summary=results.summary,
        swept=selection.swept,
        cautions=list(_cautions(results)),
        plots=plots,
        png=lambda plot: base64.b64encode(files[f"{plot.name}.png"]).decode(),
        tables=page_tables(results, selection, topologies),
    )
    try:
        _replace_figures(target / "figures", files, selection.settings)
        write_file(target / "topologies.csv", as_csv(topologies.columns, _rows(topologies)))
        write_file(target / "report.html", page.encode(errors="backslashreplace"))
    except InputError as error:
        cause = getattr(error.__cause__, "strerror", error)
        raise InputError(
            f"Cannot write the report into {target}: {cause}. The results are whole. Make room or"
            " allow writing, then draw it with python -m apnet.report."
        ) from error
    return target / "report.html"


def _target(results: Results, folder: PathLike | None) -> Path:
    """A report replaces an earlier one, but neither another study's nor figures of the user's."""
    if not (folder := folder or results.folder):
        raise InputError("These results have no folder of their own. Name one for the report.")
    target = Path(folder).expanduser()
    if results.folder is None or target.resolve() != results.folder.resolve():
        has_figures = any(target.glob("figures/*")) and not (target / "topologies.csv").exists()
        if has_figures or (target / "run.json").exists():
            raise InputError(f"{target} holds other results or figures. Name a new folder.")
    return target


def _replace_figures(folder: Path, files: dict[str, bytes], settings: list[str]) -> None:
    """An extended study may have other figures, and the old ones would then be out of date."""
    with writable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_file(folder / name, content)
        for old in folder.iterdir():
            ours = _OUR_FIGURES.fullmatch(old.name)
            if ours and ours["setting"] in (None, *settings) and old.name not in files:
                old.unlink()


def _cautions(results: Results) -> Iterator[str]:
    summary = results.summary
    if results.unfinished:
        yield "This study is not finished. The same command, with this folder as --out, goes on."
    if (summary["symbol_errors"] >= summary["min_errors"]).any():
        yield "A point stops at min_errors, so some may have fewer frames than others."
    for line in cautions(_rows(summary)):
        yield line + " Figures and intervals hold for that placement only." * (line == ONE_DROP)


def _rows(table: pd.DataFrame) -> list[Row]:
    """With None in the empty cells."""
    cells = table.astype(object).where(table.notna(), None)
    return [dict(zip(table.columns, row, strict=True)) for row in cells.to_numpy()]
