"""One self-contained HTML page to send to a colleague. It loads nothing from anywhere."""

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from bakeoff.evals.reporting import charts
from bakeoff.evals.reporting.classification import label_rows, macro_f1_rows
from bakeoff.evals.reporting.grids import score_grid, step_bars
from bakeoff.evals.reporting.losses import losses_html
from bakeoff.evals.reporting.markup import render
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.periods import period_rows
from bakeoff.evals.reporting.pictures import picture_html, pictures_of
from bakeoff.evals.reporting.racing import progress_of
from bakeoff.evals.reporting.report import detail_rows, grid_rows
from bakeoff.evals.reporting.slices import slice_rows
from bakeoff.evals.reporting.standings import verdict_html
from bakeoff.evals.reporting.verdict import Verdict
from bakeoff.evals.reporting.wording import conditions_of, spent_in_all


def report_html(verdict: Verdict, by: str | None = None) -> str:
    """The whole report as one page. `by` is the one column to slice by, in place of the usual ones."""
    results = verdict.results
    experiment = results.experiment
    score = verdict.stored_score
    shown = _available(verdict, [*results.main_scores, score])
    further = [name for name in results.score_names if name not in shown]
    trade_offs = [
        (f"Quality against {what}", "", charts.frontier(verdict, what)) for what in ("latency", "cost")
    ]
    trade_offs.append(("Reliability", charts.PASS_K, charts.pass_curve(verdict)))
    names = names_in(results)
    cells = {names(each.cell): each.cell for each in results.cells}
    confusions = [
        (f"Choices of {name}", "Expected down, chosen across.", charts.confusion_matrix(results, cell))
        for name, cell in cells.items()
    ]
    labels = {f"Labels of {name}": label_rows(results, cell) for name, cell in cells.items()}
    size = f"Suite {experiment.suite}, {experiment.done:,} trials, {experiment.created[:10]}."
    spent = spent_in_all(experiment, results.unknown_costs)
    return render(
        "report.html",
        experiment=experiment,
        about=[*filter(None, [size, progress_of(results), spent]), *conditions_of(experiment)],
        verdict=verdict_html(verdict, whole=True),
        main=[score_grid(verdict, name, linked=False) for name in shown],
        pictures={title: picture_html(results, title, linked=False) for title in pictures_of(results)},
        tables=[grid_rows(results), detail_rows(results)],
        score=score,
        slices=slice_rows(results, score, by) if score in results.score_names else [],
        periods=period_rows(results, score),
        losses=losses_html(results, verdict),
        trade_offs=trade_offs,
        step_times=step_bars(results) if any(results.step_times.values()) else "",
        further=[score_grid(verdict, name, linked=False) for name in further],
        labels={"Macro-F1": macro_f1_rows(results)} | labels,
        confusions=confusions,
        settings=experiment.plan.model_copy(update={"folder": ""}).to_toml() if experiment.plan else "",
        plotly=get_plotlyjs(),
        drawn=_drawn,
    )


def notebook_html(verdict: Verdict) -> str:
    """The verdict and the main heatmaps, as a fragment with its own styles and no script."""
    scores = _available(verdict, [verdict.score, *verdict.results.main_scores])
    heatmaps = [score_grid(verdict, name, linked=False) for name in scores]
    return render("notebook.html", verdict=verdict_html(verdict, whole=True), heatmaps=heatmaps)


def _available(verdict: Verdict, scores: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(scores) if name in (verdict.score, *verdict.results.score_names)]


def _drawn(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white")
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}))
