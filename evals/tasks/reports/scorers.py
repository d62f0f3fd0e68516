"""How many of the expected facts does a report state, and are its citations real?"""

from dataclasses import dataclass
from itertools import islice

from bakeoff.agents.runtime.context import together
from bakeoff.agents.runtime.events import Retrieved, SearchedWeb
from bakeoff.evals.records.suite import Case, Suite
from bakeoff.evals.records.trial import Score, Trial
from bakeoff.evals.scoring.answer import QUOTES, Answer
from bakeoff.evals.scoring.evidence import UNSEEN, used_own_tools
from bakeoff.evals.scoring.judge import JudgedScorer
from bakeoff.evals.scoring.rule_based import lists, matching
from bakeoff.evals.scoring.rule_based.mentions import Question
from bakeoff.evals.scoring.rule_based.normalising import Token, tokenise
from bakeoff.evals.scoring.scorer import Scorer
from bakeoff.evals.tasks.reports.citations import read_report
from bakeoff.evals.tasks.reports.facts import Fact, facts_of

STATES = (
    "Does the report state the fact, in whatever words? "
    "It does not if it leaves the fact out, contradicts it, or says it of something else."
)
SUPPORTS = "The sentence cites the source. Does the source alone support all that the sentence says?"
EVERYTHING = "It offers everything, and is no report on this topic."
# How many facts of other topics a report is searched for. With fewer in the run, they tell too little.
OTHER_FACTS = 30
NO_CITATIONS = "It cites nothing."


def sources_read(trial: Trial) -> dict[str, str]:
    """The text that the trial retrieved from each source."""
    texts: dict[str, dict[str, None]] = {}
    for event in trial.evidence:
        if isinstance(event, Retrieved | SearchedWeb):
            for passage in event.passages:
                texts.setdefault(passage.source, {})[passage.text] = None
    return {source: "\n\n".join(passages) for source, passages in texts.items()}


def reading_unseen(trial: Trial) -> bool:
    return not sources_read(trial) and used_own_tools(trial, "retrieve_documents")


@dataclass(frozen=True)
class _Facts(Answer):
    suite: Suite
    meaning = "The share of the expected facts that the report states."

    def applies(self, case: Case) -> bool:
        return bool(facts_of(case))

    def quotes_allowed(self, case: Case) -> int | None:
        return max(QUOTES, len(facts_of(case)))

    def says_everything(self, case: Case, report: str) -> bool:
        """Whether it is a list of key words, or also states nearly all the facts of the other topics."""
        own = facts_of(case)
        if lists.offers_everything(report, sum(len(fact.keys) for fact in own)):
            return True
        others = (fact for other in self.suite.cases for fact in facts_of(other) if fact not in own)
        tried = list(islice(others, OTHER_FACTS))
        return len(tried) == OTHER_FACTS and sum(_stated(tried, case, report)) >= 0.8 * OTHER_FACTS


@dataclass(frozen=True)
class JudgedFacts(JudgedScorer, _Facts):
    version = 4

    async def score(self, case: Case, trial: Trial) -> Score:
        if self.says_everything(case, trial.answer):
            return self.scored(0, EVERYTHING)
        return await self.share(STATES, "fact", [fact.text for fact in facts_of(case)], report=trial.answer)


class MatchedFacts(_Facts):
    method = "match"
    version = matching.VERSION

    def cannot_score(self, case: Case) -> str:
        unmarked = any(fact.is_prose for fact in facts_of(case))
        return "A fact has no words between asterisks, so a report may put it in others." if unmarked else ""

    async def score(self, case: Case, trial: Trial) -> Score:
        if why := self.cannot_score(case):
            return self.scored(None, f"{why} Score it with a judge.")
        if self.says_everything(case, trial.answer):
            return self.scored(0, EVERYTHING)
        facts = facts_of(case)
        found = _stated(facts, case, trial.answer)
        parts = zip((fact.text for fact in facts), found, strict=True)
        return self.scored(sum(found) / len(facts), f"It states {sum(found)} of {len(facts)} facts.", parts)


def _stated(facts: list[Fact], case: Case, report: str) -> list[bool]:
    # Neither a heading nor a cited file's name states a fact.
    body = {sentence.text for sentence in read_report(report) if not sentence.is_heading}
    said = list(map(tokenise, body))
    asked = Question(case.question)
    return [_is_stated(fact, asked, said) for fact in facts]


def _is_stated(fact: Fact, asked: Question, sentences: list[list[Token]]) -> bool:
    for key in fact.keys:
        forms = list(filter(None, map(tokenise, key)))
        sentences = [said for said in sentences if any(matching.affirms(asked, form, said) for form in forms)]
    return bool(sentences)


class RealCitations(Scorer):
    name = "real_citations"
    meaning = "The share of citations whose source the agent really retrieved. A report with none scores 0."
    method = "citations"
    version = 2

    async def score(self, case: Case, trial: Trial) -> Score:
        read = sources_read(trial)
        cited = [name for sentence in read_report(trial.answer, read) for name in sentence.cites]
        if not cited:
            return self.scored(0, NO_CITATIONS)
        if reading_unseen(trial):
            return self.scored(None, UNSEEN)
        real = sum(name in read for name in cited)
        return self.scored(
            real / len(cited),
            f"{real} of {len(cited)} citations name a source that it retrieved.",
            [(name, name in read) for name in dict.fromkeys(cited)],
        )


class CitedSentences(Scorer):
    name = "cited_sentences"
    meaning = "The share of the report's sentences that cite a source that the agent retrieved."
    method = "citations"
    version = 2

    async def score(self, case: Case, trial: Trial) -> Score:
        read = sources_read(trial)
        body = [each for each in read_report(trial.answer, read) if each.text and not each.is_heading]
        if not any(sentence.cites for sentence in body):
            return self.scored(0, "No sentence has a citation.")
        if reading_unseen(trial):
            return self.scored(None, UNSEEN)
        parts = [(sentence.text, any(name in read for name in sentence.cites)) for sentence in body]
        cited = sum(found for _, found in parts)
        return self.scored(cited / len(parts), f"{cited} of {len(parts)} sentences cite one.", parts)


class CitationSupport(JudgedScorer):
    name = "citation_support"
    version = 4
    meaning = "The share of citations whose source supports their sentence. A report with none scores 0."

    async def score(self, case: Case, trial: Trial) -> Score:
        read = sources_read(trial)
        pairs = [(each.text, name) for each in read_report(trial.answer, read) for name in each.cites]
        if not pairs:
            return self.scored(0, NO_CITATIONS)
        if reading_unseen(trial):
            return self.scored(None, UNSEEN)

        async def check(text: str, name: str) -> Score:
            if name not in read or not text:
                return Score(0.0)
            return await self.ask(SUPPORTS, source=read[name], sentence=text)

        verdicts = await together(check(*pair) for pair in pairs)
        return self.summed((f"{text} [{name}]" for text, name in pairs), verdicts, "{} of {} are supported.")


SCORERS = (JudgedFacts, MatchedFacts, RealCitations, CitedSentences, CitationSupport)
