"""One self-contained HTML page to send to a colleague. It loads nothing from anywhere."""

from collections.abc import Iterable
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from bakeoff.evals.analysis.results import MAIN_SCORES, Results
from bakeoff.evals.reporting import charts, heatmaps
from bakeoff.evals.reporting.report import detail_rows, grid_rows
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import name_of, title_of

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2rem auto; padding: 0 1rem; color: #1b1b1f }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(480px, 1fr)); gap: 1.5rem }
.warning { background: #fff4d6; padding: .5rem 1rem }
table { border-collapse: collapse; font-size: 14px; margin: 1rem 0 }
th, td { border-bottom: 1px solid #ddd; padding: .3rem .7rem; text-align: left }
"""


def report_html(results: Results, verdict: Verdict) -> str:
    experiment = results.experiment
    shown = [name for name in dict.fromkeys([*MAIN_SCORES, verdict.score]) if name in results.score_names]
    further = [name for name in results.score_names if name not in shown]
    trade_offs = [
        (f"Quality against {what}", "", charts.frontier(results, verdict.score, what))
        for what in ("latency", "cost")
    ]
    timed = charts.step_times(results) if any(results.step_times.values()) else None

    confusions = [
        (
            f"Choices of {name_of(each.cell)}",
            "Expected down, chosen across.",
            heatmaps.confusion_matrix(results, each.cell),
        )
        for each in results.cells
    ]

    def scores(names: list[str]) -> str:
        return _panels(
            (title_of(name), results.meaning(name), heatmaps.score_heatmap(results, name)) for name in names
        )

    settings = experiment.plan.model_copy(update={"folder": ""}).to_toml() if experiment.plan else ""
    about = [f"Suite {experiment.suite}, {experiment.done:,} trials, {experiment.created[:10]}."]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{escape(experiment.name)} · Bakeoff</title>
<style>{_STYLE}</style><script>{get_plotlyjs()}</script></head><body>
<h1>{escape(experiment.name)}</h1>
<p>{escape(" ".join(about + experiment.provenance.get("conditions", [])))}</p>
<h2>{escape(verdict.headline)}</h2>
{"".join(f'<p class="warning">{escape(warning)}</p>' for warning in verdict.warnings)}
<ul>{"".join(f"<li>{escape(sentence)}</li>" for sentence in verdict.sentences)}</ul>
<p>Ranges are 95% intervals over questions.</p>
{scores(shown)}{_table(grid_rows(results))}{_table(detail_rows(results))}
{_panels([*trade_offs, ("Time per step", "", timed)])}{scores(further)}{_panels(confusions)}
<h3>Settings</h3><pre>{escape(settings)}</pre>
</body></html>"""


def _panels(panels: Iterable[tuple[str, str, go.Figure | None]]) -> str:
    drawn = [
        f"<div><h3>{escape(title)}</h3><p>{escape(note)}</p>"
        + figure.update_layout(template="plotly_white").to_html(
            full_html=False, include_plotlyjs=False, config={"displayModeBar": False}
        )
        + "</div>"
        for title, note, figure in panels
        if figure
    ]
    return f'<div class="pair">{"".join(drawn)}</div>'


def _table(rows: list[dict[str, str]]) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in rows[0])
    body = "".join(
        f"<tr>{''.join(f'<td>{escape(value)}</td>' for value in row.values())}</tr>" for row in rows
    )
    return f"<table><tr>{head}</tr>{body}</table>"
