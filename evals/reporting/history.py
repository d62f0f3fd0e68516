"""A cell's score from run to run, as a chart and as rows."""

from collections.abc import Sequence

import plotly.graph_objects as go

from bakeoff.evals.analysis.history import Point
from bakeoff.evals.analysis.periods import periods_of
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.charts import BLUE, GREY, plain
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import UNKNOWN, with_interval

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")


def history_chart(points: Sequence[Point], score: str) -> go.Figure:
    """Runs are spaced evenly, since they come in bursts."""
    traces: list[go.Scatter] = []
    for unlike in sorted({point.unlike for point in points}):
        group = {place: point for place, point in enumerate(points) if point.unlike == unlike}
        scores = [point.score for point in group.values()]
        colour = GREY if unlike else BLUE
        spread = {
            "array": [each.high - each.mean for each in scores],
            "arrayminus": [each.mean - each.low for each in scores],
        }
        traces.append(
            go.Scatter(
                x=list(group),
                y=[each.mean for each in scores],
                error_y={**spread, "thickness": 1, "width": 0, "color": colour},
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
        "margin": {"l": 0, "r": 10, "t": 10, "b": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0},
    }
    return go.Figure(traces, layout)


def periods_chart(results: Results, score: str) -> go.Figure:
    """A log's cells from day to day, or from file to file."""
    cells = periods_of(results, score)
    lines = [
        go.Scatter(
            x=[plain(each.name) for each in periods],
            y=[each.score.mean for each in periods],
            error_y={
                "array": [each.score.high - each.score.mean for each in periods],
                "arrayminus": [each.score.mean - each.score.low for each in periods],
                "thickness": 1,
                "width": 0,
            },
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
        "margin": {"l": 0, "r": 10, "t": 10, "b": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0},
    }
    return go.Figure(lines, layout)


def history_rows(points: Sequence[Point]) -> list[dict[str, str]]:
    """Newest first."""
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
