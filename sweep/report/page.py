"""The report's HTML, from the templates."""

import re
from pathlib import Path

import jinja2

from sweep.analysis.combined import across_datasets, across_sizes
from sweep.analysis.ranking import Ranking, gain_column
from sweep.report import canvas, escape, plots, predictor_wording, tables, wording
from sweep.report.predictor_wording import predictor_name
from sweep.report.sections import LEADERS, MOST_LINES, section


def render_page(rankings: list[Ranking], figures: Path | None) -> str:
    """Return the page. With `figures`, each plot is also saved in that folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = [wording.percent, wording.points, escape.plain, gain_column, predictor_name]
    environment.filters |= {function.__name__: function for function in helpers}
    writers = {
        one: canvas.FigureWriter(figures, _prefix(number, one) if len(rankings) > 1 else "")
        for number, one in enumerate(rankings, 1)
    }
    with canvas.style():
        sizes = {
            one: writers[one].draw("train-size", (canvas.WIDTH, 4), plots.size_curve, scores, one)
            for one, scores in across_sizes(rankings, LEADERS)
        }
        sections = [section(one, writer) for one, writer in writers.items()]
    return environment.get_template("report.html").render(
        sections=sections,
        combined=[tables.combined_table(one, MOST_LINES) for one in across_datasets(rankings)],
        sizes=sizes,
        filter_heading=tables.FILTER,
        most_lines=MOST_LINES,
        wording=wording,
        predictor_wording=predictor_wording,
    )


def _prefix(number: int, ranking: Ranking) -> str:
    """Return the start of the names of a setting's figure files, such as `2-mnist-epochs-5-`."""
    words = re.findall(r"[a-z0-9]+", ranking.setting.title.lower())
    return f"{'-'.join([str(number), *words])[:60].rstrip('-')}-"
