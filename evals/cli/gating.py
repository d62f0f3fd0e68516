"""The gates' flags, for any command that runs trials, and the files that report on them."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bakeoff.agents.runtime.errors import InputError, KnownError
from bakeoff.evals.cli.output import warn, writing
from bakeoff.evals.reporting.terminal import remark

if TYPE_CHECKING:
    from bakeoff.evals.gates.checks import Check
    from bakeoff.evals.gates.gate import Gate, GateSettings
    from bakeoff.evals.records.experiment import Experiment
    from bakeoff.evals.records.plan import Plan
    from bakeoff.evals.records.suite import Suite
    from bakeoff.evals.reporting.verdict import Verdict
    from bakeoff.evals.storage.store import Store

# The check that every run has: it finished, and measured what it was asked to.
MEASURED = "measured"


@dataclass(frozen=True)
class GateFlags:
    fail_under: Annotated[
        list[str] | None,
        Option(metavar="[SCORE=]VALUE", help="Exit 1 if any cell scores less. Repeat for more scores."),
    ] = None
    must_pass: Annotated[
        list[str] | None,
        Option(metavar="TAG", help="Exit 1 unless every trial with this tag, or COLUMN=VALUE, scores 1."),
    ] = None
    baseline: Annotated[
        str | None,
        Option(help="Exit 1 if any cell has fallen from this run, or from this exported file."),
    ] = None
    max_drop: Annotated[
        float | None,
        Option(
            help="How far a cell may fall from the baseline, unless the fall is confirmed. [default: 0.05]"
        ),
    ] = None
    gate_on: Annotated[
        str | None, Option(help="The score that those gates check. [default: the verdict's]")
    ] = None
    cost_under: Annotated[
        float | None,
        Option(metavar="USD", help="Exit 1 if any cell's mean cost a trial is more, or unknown."),
    ] = None
    p95_under: Annotated[
        float | None, Option(metavar="SECONDS", help="Exit 1 if any cell's p95 latency is more, or unknown.")
    ] = None
    junit: Annotated[Path | None, Option(help="Write the checks to this file, as JUnit XML.")] = None
    markdown: Annotated[Path | None, Option(help="Write a summary for a pull request to this file.")] = None

    def settings(self) -> "GateSettings":
        from bakeoff.evals.gates.gate import GateSettings

        least = dict(map(_threshold, self.fail_under or ()))
        return GateSettings(
            least,
            tuple(self.must_pass or ()),
            self.baseline,
            self.gate_on,
            self.cost_under,
            self.p95_under,
            self.max_drop,
        )

    def open(
        self,
        store: "Store",
        plan: "Plan",
        whole: "Suite",
        ids: Collection[str],
        of: "Experiment | None" = None,
    ) -> "OpenGate":
        """`ids` are the questions that are run, and `of` is the experiment if it is stored already."""
        from bakeoff.evals.gates.gate import GateSettings
        from bakeoff.evals.gates.opening import open_gate
        from bakeoff.evals.jobs.code_changes import stale_cells

        if (settings := self.settings()) == GateSettings():
            return OpenGate(self)
        gate = open_gate(store, settings, plan, whole, ids, of, stale_cells(store, of) if of else ())
        if forecast := gate.forecast():
            remark(forecast)
        return OpenGate(self, gate)

    def report_failure(self, message: str) -> None:
        """For a run that has no results."""
        from bakeoff.evals.gates.checks import Check
        from bakeoff.evals.gates.files import junit, markdown

        for path, written in ((self.junit, junit), (self.markdown, markdown)):
            # A pipe or a terminal cannot be written over later.
            if path and (path.is_file() or path.is_dir() or not path.exists()):
                with writing(path, quietly=True) as out:
                    out.write(written("Bakeoff", [Check(MEASURED, None, False, message)]))


NO_GATES = GateFlags()


@dataclass(frozen=True)
class OpenGate:
    flags: GateFlags = NO_GATES
    gate: "Gate | None" = None

    def check(self, verdict: "Verdict") -> list["Check"]:
        return self.gate.check(verdict) if self.gate else []

    def tell(self, verdict: "Verdict", checks: Sequence["Check"], measured: "Check") -> None:
        """Print the checks, and write the files that were asked for."""
        from bakeoff.evals.gates.files import junit, markdown
        from bakeoff.evals.reporting.report import grid_rows

        results = verdict.results
        notes = self.gate.notes(results) if self.gate else []
        warn(notes)
        # Failures come last, where a log is read first.
        for check in sorted(checks, key=lambda check: check.passed is False):
            remark(f"Gate {check.outcome}: {check.message}")
        title = results.experiment.name
        if self.flags.junit:
            with writing(self.flags.junit) as out:
                out.write(junit(title, [measured, *checks]))
        if self.flags.markdown:
            warnings = [f"Warning: {each}" for each in (*verdict.warnings, *notes)]
            said = [verdict.headline, *verdict.remarks, *warnings]
            with writing(self.flags.markdown) as out:
                out.write(markdown(title, [measured, *checks], said, grid_rows(results)))


def with_gates(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the gates' flags in place of its `gates` argument, which is then made from them."""
    flags = inspect.signature(GateFlags).parameters

    @wraps(command)
    def gated(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in flags}
        # A user's agent may change the working folder.
        chosen.update({name: path.absolute() for name, path in chosen.items() if isinstance(path, Path)})
        gates = GateFlags(**chosen)
        if given.get("save") or not (gates.junit or gates.markdown):
            command(**given, gates=gates)
            return
        _require_apart(gates, given.get("file"))
        # Then no crash can leave an earlier run's pass in place, and a bad path is known before paying.
        gates.report_failure("The run did not finish.")
        try:
            command(**given, gates=gates)
        except KnownError as error:
            gates.report_failure(str(error))
            raise

    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        parameters += flags.values() if name == "gates" else [parameter]
    gated.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gated.__annotations__ = {each.name: each.annotation for each in parameters}
    return gated


def _require_apart(gates: GateFlags, settings: Path | None) -> None:
    named = [Path(each).resolve() for each in (gates.junit, gates.markdown, gates.baseline, settings) if each]
    if len(set(named)) < len(named):
        raise InputError("--junit and --markdown each need a file of their own, which the run does not read.")


def _threshold(text: str) -> tuple[str, float]:
    score, equals, value = text.rpartition("=")
    try:
        if score.strip() or not equals:
            return score.strip(), float(value)
    except ValueError:
        pass
    raise InputError(
        f"--fail-under is '{text}'. Write a number from 0 to 1, or SCORE=VALUE as in answer=0.8."
    )
