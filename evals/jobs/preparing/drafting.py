"""Have a model draft questions from documents, for a person to review."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.models.replies import Model, ask_list
from bakeoff.agents.models.resources import Resources
from bakeoff.agents.runtime.context import TrialContext
from bakeoff.agents.runtime.errors import InputError, ProviderError, TrialEnded
from bakeoff.agents.runtime.events import Passage
from bakeoff.agents.runtime.fingerprint import fingerprint
from bakeoff.agents.tools.rag.passages import Retrieval, split
from bakeoff.evals.datasets.formats.files import clean
from bakeoff.evals.jobs.batch import run_each
from bakeoff.evals.jobs.job import Job
from bakeoff.evals.jobs.preflight import require_models
from bakeoff.evals.records.copies import wording
from bakeoff.evals.records.drafts import MAX_DRAFTS, Draft
from bakeoff.evals.records.suite import Case

MODEL_WRITTEN = "model-written"
_AT_ONCE = 4
# Shown a sample of the JSON, a small model copies it, or fills it with the passage's title.
_QUESTION = (
    "Passage:\n{passage}\n\nWrite one trivia question about a specific detail of this passage, such as a year, "
    "a number or a person. It must be a full sentence that makes sense without the passage. "
    'Reply in JSON, with the question in a list under "questions".'
)
_ANSWER = (
    "Passage:\n{passage}\n\nQuestion: {question}\n\n"
    "Give only the short answer, copied from the passage: a name, a number or a few words, not a sentence. "
    'Reply in JSON, with the answer in a list under "answers".'
)


async def draft_questions(
    job: Job, documents: Mapping[str, str], model: str, count: int, known: Sequence[str] = ()
) -> tuple[list[Draft], list[str]]:
    """The drafts, one a passage and none of the `known` questions, and why there are fewer than `count`."""
    if not 1 <= count <= MAX_DRAFTS:
        raise InputError(f"Ask for 1 to {MAX_DRAFTS} questions at a time, not {count}.")
    if not documents:
        raise InputError("There are no documents to draft questions from. Add some first.")
    await require_models([model], job.resources.credentials)
    # The seed moves as the suite grows, so that asking again reaches other passages.
    passages = _spread(await asyncio.to_thread(split, documents, Retrieval()), seed=len(known))[:count]
    replies, failure = await _draft_all(passages, model, job.resources)
    asked = {wording(question) for question in known}
    drafts = []
    for draft in filter(None, replies):
        if wording(draft.case.question) not in asked:
            asked.add(wording(draft.case.question))
            drafts.append(draft)
    problems = [f"Drafting stopped early. {failure}"] if failure else []
    if len(passages) < count:
        problems.append(f"Each passage gives one question, and the documents have {len(passages)}.")
    if len(drafts) < len(replies):
        problems.append(f"{len(replies) - len(drafts)} of {len(replies)} replies were unreadable or repeats.")
    return drafts, problems


def _spread(passages: Sequence[Passage], seed: int) -> list[Passage]:
    """Shuffle passages so that every document gives one before any gives a second."""
    by_source = defaultdict(list)
    for passage in random.Random(seed).sample(passages, len(passages)):
        by_source[passage.source].append(passage)
    return list(filter(None, chain.from_iterable(zip_longest(*by_source.values()))))


async def _draft_all(
    passages: Sequence[Passage], name: str, resources: Resources
) -> tuple[list[Draft | None], str]:
    """Draft a question from each passage. Returns those made, and the failure that stopped the rest, if any."""
    replies: dict[int, Draft | None] = {}
    failure = ""

    async def draft(place: int) -> None:
        try:
            replies[place] = await _draft(model, passages[place], resources.credentials)
        except TrialEnded as error:
            # So that the batch lets the calls under way finish.
            raise ProviderError(str(error)) from None
        resources.progress("Drafting", len(replies) / len(passages))

    try:
        model = await resources.model(name)
        resources.progress("Drafting", 0)
        await run_each(range(len(passages)), draft, "drafts", name, _AT_ONCE)
    except TrialEnded as error:
        failure = resources.credentials.clean(str(error))
    return [replies[place] for place in sorted(replies)], failure


async def _draft(model: Model, passage: Passage, credentials: Credentials) -> Draft | None:
    with TrialContext().active():
        if not (asked := await ask_list(model, _QUESTION.format(passage=passage.text), "questions", 1)):
            return None
        prompt = _ANSWER.format(passage=passage.text, question=credentials.clean(asked[0]))
        if not (answered := await ask_list(model, prompt, "answers", 1)):
            return None
    question, answer = (clean(credentials.clean(text)) for text in (asked[0], answered[0]))
    case = Case(
        id=f"q{fingerprint(question)[:10]}",
        question=question,
        answers=(answer,),
        route="index",
        sources=(passage.source,),
        tags=(MODEL_WRITTEN,),
    )
    return Draft(case, passage.text)
