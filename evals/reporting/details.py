"""The sentences of a verdict: its reasons, its remarks and its warnings."""

import re
from collections.abc import Mapping

from bakeoff.evals.analysis.decision import QUESTIONS_PRICED, Decision
from bakeoff.evals.analysis.effects import Effect
from bakeoff.evals.analysis.ranking import Comparison, Ranking, rank
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.reviewed import ENOUGH_QUESTIONS
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.text import counted
from bakeoff.evals.reporting.racing import drop_reason
from bakeoff.evals.reporting.wording import Namer, dollars, name_of, rough, title_of, with_interval
from bakeoff.evals.scoring.rubric import QuestionRubric

_RIVALS_NAMED = 3


def of_leader(
    ranking: Ranking, intervals: Mapping[CellKey, Interval], score: str, questions: int, name: Namer
) -> str:
    top = intervals[ranking.leader]
    tied = [each for each in ranking.comparisons if abs(intervals[each.rival].mean - top.mean) < 1e-9]
    standing = f"ties with {counted(len(tied), 'other cell')} for" if tied else "has"
    title = title_of(score).lower()
    article = "an" if title.startswith(tuple("aeiou")) else "a"
    standing = f"{standing} the highest" if ranking.comparisons else f"has {article}"
    return (
        f"{name(ranking.leader)} {standing} {title} score: {with_interval(top)} "
        f"over {counted(questions, 'question')}."
    )


def of_rivals(ranking: Ranking, level: float, name: Namer) -> list[str]:
    rivals = [each for each in ranking.comparisons if not each.beaten]
    sentences = []
    if rivals:
        named = [f"{name(each.rival)} ({_to_settle(each)})" for each in rivals[:_RIVALS_NAMED]]
        if len(rivals) > _RIVALS_NAMED:
            named.append(counted(len(rivals) - _RIVALS_NAMED, "more cell"))
        sentences.append(f"It cannot be told apart from {', or '.join(named)}.")
    if any(
        each.difference and each.difference.mean > 0 and each.difference.p_value <= level for each in rivals
    ):
        sentences.append(
            f"Some of these gaps would count between two cells, but among {len(ranking.comparisons) + 1} "
            "chance makes larger ones. Run the best few on new questions."
        )
    if beaten := [each for each in ranking.comparisons if each.beaten]:
        least = min(each.difference.mean for each in beaten if each.difference)
        who = name(beaten[0].rival) if len(beaten) == 1 else f"{len(beaten)} cells"
        sentences.append(
            f"It beats {who}, by {least:.2f}{' or more' if len(beaten) > 1 else ''} on the questions they share."
        )
    return sentences


def of_race(decision: Decision, name: Namer) -> list[str]:
    race = decision.race
    sentences = [f"{name(cell)}: {drop_reason(decision, cell, name)}" for cell in decision.dropped]
    if race and decision.open and len(race.alive) > 1:
        sentences.insert(0, f"{len(race.alive)} cells are still in contention.")
    return [
        *sentences,
        "The standings come from the race's own test, which holds however often it is applied. The scores do not "
        "allow for when a cell stopped, and cover different numbers of questions.",
    ]


def of_saving(decision: Decision, name: Namer) -> list[str]:
    """What the pick costs beside the top scorer. Nothing when both are free, or the pick's cost is unknown."""
    pick, top, saving = decision.pick, decision.top_scorer, decision.saving
    if not pick or not top or len(decision.intervals) < 2 or (cost := decision.cost_of(pick.cell)) is None:
        return []
    costs = f"For {QUESTIONS_PRICED:,} questions it costs {dollars(cost)}"
    if saving is None:
        return [f"{costs}. The cost of the top scorer, {name(top)}, is not known."]
    if saving:
        change = f"{dollars(abs(saving))} {'less' if saving > 0 else 'more'}"
        return [f"{costs}, which is {change} than the top scorer, {name(top)}."]
    same = "It is the top scorer" if pick.cell == top else f"So does the top scorer, {name(top)}"
    return [f"{costs}. {same}."] if cost else []


def of_limits(decision: Decision) -> list[str]:
    """State the user's limits. Every report does, since they may have been set elsewhere and long ago."""
    cost, time = decision.limits.cost_usd, decision.limits.median_s
    limits = [f"${cost:g} a trial"] if cost is not None else []
    limits += [f"a median time of {time:g} s"] if time is not None else []
    return [f"Your limits: {' and '.join(limits)}."] if limits else []


def of_guess(decision: Decision) -> list[str]:
    if decision.behind is None:
        return []
    return [f"Another cell could really be up to {decision.behind:.2f} better than the best guess."]


def of_looks(looks: int, level: float) -> str:
    return (
        f"It was extended {counted(looks - 1, 'time')}. Each analysis is another chance of a fluke, "
        f"so a claim now needs p ≤ {level:.2g} where it first needed 0.05."
    )


def _to_settle(comparison: Comparison) -> str:
    if not comparison.difference:
        return "they share no scored question"
    if not comparison.more_questions:
        gap = comparison.difference.mean
        return (
            f"more labels or questions may settle a gap of {gap:.2f}"
            if gap > 0
            else "no gap on shared questions"
        )
    more = counted(int(rough(comparison.more_questions)), "more question")
    return f"about {more} would settle a gap of {comparison.difference.mean:.2f}"


def of_effect(effect: Effect, level: float) -> str:
    confirmed = effect.p_value <= level
    p = "p < 0.001" if effect.p_value < 0.001 else f"p = {effect.p_value:.2g}"
    if effect.factor == "interaction":
        how = "depends" if confirmed else "is not confirmed to depend"
        return f"The architecture's effect {how} on the model ({p})."
    how = "matters" if confirmed else "is not confirmed to matter"
    return f"The {effect.factor} {how} (a spread of {effect.size:.2f}, {p})."


def poor_answers(results: Results, score: str, pick: CellKey, name: Namer) -> list[str]:
    """Warn if the pick loses on answers, since some other scores are easiest to earn by declining everything."""
    if score == "answer" or not (ranking := rank(results.by_question("answer"))):
        return []
    for each in ranking.comparisons:
        if each.rival == pick and each.beaten and each.difference:
            return [
                f"This goes by {title_of(score).lower()} alone. On answers, {name(ranking.leader)} beats "
                f"{name(pick)} by {each.difference.mean:.2f}."
            ]
    return []


def unfinished(results: Results) -> list[str]:
    done, total = results.experiment.done, results.experiment.total
    if results.race and done < total:
        # Its total is only the most that it may take.
        return ["The race is not over, so this may change."]
    return [f"Only {done:,} of {total:,} trials have run, so this may change."] if done < total else []


def renamed(stored: str, results: Results, name: Namer) -> str:
    """A stored warning or a doubt, with its cells' full names replaced by `name`."""
    names = {name_of(summary.cell): name(summary.cell) for summary in results.cells}
    # The longest first, since one cell's name can begin with another's.
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: names[found[0]], stored) if names else stored


def check_sentences(
    results: Results, plain: Ranking | None, corrected: Ranking | None, name: Namer
) -> list[str]:
    """Say whether human labels have corrected the scores, and what that changed.

    `plain` is the ranking by the scorer alone. `corrected` is given if the verdict rests on it.
    """
    reviewed = results.reviewed
    if corrected:
        said = f"Scores are corrected by people's labels on {counted(reviewed.labelled, 'random answer')}."
        return [" ".join([said, *_change(plain, corrected, name)])] if plain else [said]
    if reviewed.labels:
        return [
            f"The scores are not yet corrected: that takes labels on {ENOUGH_QUESTIONS} questions in every cell, "
            f"and one has {reviewed.fewest}."
        ]
    by_rubric = results.lead_score in (QuestionRubric.name, *results.experiment.rubrics)
    scorers = set(results.trials["answer_scorer"])
    if by_rubric or any(str(scorer).startswith(("match/", "judge/")) for scorer in scorers):
        return ["The scorer is unchecked: review a sample of answers to correct for its mistakes."]
    return []


def unlabelled_warnings(results: Results) -> list[str]:
    if not (count := results.reviewed.unlabelled):
        return []
    return [
        f"The reviewed sample lacks labels on {counted(count, 'answer')}, skipped or added since. "
        "The corrected ranges allow for any label there, so labelling them will narrow the ranges."
    ]


def _change(plain: Ranking, corrected: Ranking, name: Namer) -> list[str]:
    if plain.leader != corrected.leader:
        return [f"That changes the order: by the scorer alone, {name(plain.leader)} came first."]
    for before, after in zip(plain.comparisons, corrected.comparisons, strict=False):
        if before.rival != after.rival:
            return [f"That changes the order: {name(after.rival)} moves ahead of {name(before.rival)}."]
    if plain.clear and not corrected.clear:
        return ["By the scorer alone it would win; more labels may confirm that."]
    return []
