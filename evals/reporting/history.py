"""A cell's score from run to run, as a chart and as rows."""

from collections.abc import Sequence

import plotly.graph_objects as go

from bakeoff.evals.analysis.history import Point
from bakeoff.evals.analysis.periods import periods_of
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.charts import BLUE, GREY, LEGEND, MARGIN, error_bars, plain
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import UNKNOWN, with_interval

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")


def history_chart(points: Sequence[Point], score: str) -> go.Figure:
    """Plot a cell's score from run to run. Runs are spaced evenly, since they come in bursts."""
    traces: list[go.Scatter] = []
    for unlike in sorted({point.unlike for point in points}):
        group = {place: point for place, point in enumerate(points) if point.unlike == unlike}
        scores = [point.score for point in group.values()]
        colour = GREY if unlike else BLUE
        traces.append(
            go.Scatter(
                x=list(group),
                y=[each.mean for each in scores],
                error_y=error_bars(scores, color=colour),
                mode="markers" if unlike else "lines+markers",
                marker={
                    "size": 11,
                    "color": colour,
                    "symbol": f"{_SHAPES[len(traces) - 1]}-open" if unlike else "circle",
                },
                name=" and ".join(unlike) or "the same questions and scorer",
                hovertext=[
                    f"{plain(each.experiment.name)}: {with_interval(each.score)}" for each in group.values()
                ],
                hoverinfo="text",
            )
        )
    ticks = [f"{plain(point.experiment.name[:24])}<br>{point.experiment.created[:10]}" for point in points]
    layout = {
        "xaxis": {
            "tickvals": list(range(len(points))),
            "ticktext": ticks,
            "range": [-0.5, len(points) - 0.5],
        },
        "yaxis": {"title": f"{plain(score)} score", "range": [-0.04, 1.04]},
        "height": 340,
        "margin": MARGIN,
        "showlegend": True,
        "legend": LEGEND,
    }
    return go.Figure(traces, layout)


def periods_chart(results: Results, score: str) -> go.Figure:
    """Plot a log's cells from day to day, or from file to file."""
    cells = periods_of(results, score)
    lines = [
        go.Scatter(
            x=[plain(each.name) for each in periods],
            y=[each.score.mean for each in periods],
            error_y=error_bars([each.score for each in periods]),
            mode="lines+markers",
            marker={"size": 10},
            name=plain(names_in(results)(cell)),
        )
        for cell, periods in cells.items()
    ]
    layout = {
        "xaxis": {"type": "category"},
        "yaxis": {"title": f"{plain(score)} score", "range": [-0.04, 1.04]},
        "height": 300,
        "margin": MARGIN,
        "legend": LEGEND,
    }
    return go.Figure(lines, layout)


def history_rows(points: Sequence[Point]) -> list[dict[str, str]]:
    """A table row for each run, newest first."""
    return [
        {
            "Run": point.experiment.name,
            "Score": with_interval(point.score),
            "Questions": f"{point.questions:,}",
            "Missing": f"{point.missing:,}",
            "Comparable": f"no: {' and '.join(point.unlike)}" if point.unlike else "yes",
            "Changed since the run before": ", ".join(point.changed) or UNKNOWN,
        }
        for point in reversed(points)
    ]
