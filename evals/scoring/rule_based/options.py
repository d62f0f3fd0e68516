"""Multiple choice: read the options in a question, and which of them an answer chooses."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

from bakeoff.evals.scoring.rule_based import conclusions
from bakeoff.evals.scoring.rule_based.normalising import fold, tokenise

_LABEL = r"\**[(\[]?({})(?:[.):\]]{{1,2}}| -)\**(?:[ \t]+|(?<=\)))"
_LINE = r"^[ \t]*(?:[-*] )?(?:Option )?"
_LAYOUTS = [
    (re.compile(_LINE + _LABEL.format("[A-Za-z]"), re.MULTILINE), ascii_uppercase),
    (re.compile(r"(?<!\S)" + _LABEL.format("[A-Za-z]")), ascii_uppercase),
    (re.compile(_LINE + _LABEL.format("[1-9]"), re.MULTILINE), "123456789"),
]
# "A" and "I" are also words, and any letter may be part of a name: "vitamin C", "E. coli".
_STANDS_ALONE = r"(?=[^\w\s'-]|\s*$|\s+[^\w\s]|[ \t]*\n|\s(?:is|or|and|because|seems|as|since)\b)(?!\.\w)"
_OPENING = re.compile(
    rf"[\W_]*(?:(?i:text|option|choice|letter)\W+)?(?:([A-Z1-9]){_STANDS_ALONE}|([a-z])(?=[.):\]*]|\s*$))"
)
_NAMED = re.compile(
    r"(?i:\b(?:option|choice|letter) \W{0,3}([a-z1-9])\b|(?<!\w)\(([a-z])\))"
    r"|(?:\b(?:is|be|it's|choose|pick|select|with|say|think|or|and|[Ss]o|[Pp]robably|[Mm]aybe|[Bb]oth)\s"
    r"|[^ -~]|[,:/]\s?|\*\*)"
    rf"\**([A-Z]){_STANDS_ALONE}"
)
_ANOTHER = re.compile(
    r"[)\]*]*(?:,? or |,? and |, ?|/| & | )(?:maybe |option )?[(\[*]*([A-Z])" + _STANDS_ALONE
)
_REJECTS = re.compile(
    r"\b(?:not|no|neither|cannot|unable|incorrect|wrong|false|eliminate\w*|rule[sd]? out)\b|n't", re.I
)
_APPROVES = re.compile(r"\b(?:correct|yes|(?:right|best)(?=\W*$| answer| choice| option| one))\b", re.I)
_CLAUSE = re.compile(r";|,? (?=but |while |whereas |because |rather than )|, (?=not |so )")
_ENDS = 30  # a choice is made at the start or the end, so the middle of a very long reply is not read


@dataclass(frozen=True)
class Options:
    stem: str
    texts: dict[str, str]  # by label

    @classmethod
    def of(cls, question: str) -> "Options | None":
        """The last run of options labelled in order, on lines of their own or within a line."""
        question = fold(question)
        for layout, labels in _LAYOUTS:
            runs: list[list[re.Match[str]]] = [[]]
            for found in layout.finditer(question):
                if found[1].upper() == labels[0]:
                    runs.append([found])
                elif labels.find(found[1].upper()) == len(runs[-1]):
                    runs[-1].append(found)
            run = next((run for run in reversed(runs) if len(run) > 1), None)
            # Numbered lines before the question are its facts.
            if run and not (labels.isdigit() and "?" in question[run[-1].end() :]):
                parts = [question[a.end() : b.start()] for a, b in pairwise(run)]
                parts.append(question[run[-1].end() :].partition("\n")[0])
                texts = [re.sub(r"(?:[,;]|,? or)$", "", part.strip()) for part in parts]
                return cls(question[: run[0].start()], dict(zip(labels, texts, strict=False)))
        return None

    def meant_by(self, text: str) -> str | None:
        """The label of the option that this text gives in full, by its label, its words or both."""
        bare = text.strip(" \t\n*_`\"'.()[]{}:$")
        if bare.upper() in self.texts:
            return bare.upper()
        labelled = {label: f"{label}) {words}" for label, words in self.texts.items()}
        for spell in (str.strip, _keys):
            for texts in (self.texts, labelled):
                same = [label for label, words in texts.items() if spell(words) == spell(text) != ""]
                if len(same) == 1:
                    return same[0]
        return None

    def chosen(self, answer: str, states: Callable[[str, str], bool]) -> set[str]:
        """The labels that an answer chooses. `states(option, text)` says whether a text affirms an option's words."""
        final = conclusions.marked(answer)
        return (final and self._chosen(final, states, announced=True)) or self._chosen(answer, states)

    def _chosen(self, text: str, states: Callable[[str, str], bool], announced: bool = False) -> set[str]:
        steps = conclusions.sentences(text)
        steps = [step[:1000] for step in steps[:_ENDS] + steps[_ENDS:][-_ENDS:]]
        if len(text) < 5000 and (whole := self.meant_by(text)):
            return {whole}
        # Nothing but options, each as often as the rest.
        listed = Counter(map(self.meant_by, filter(str.strip, re.split(r"\n|\. ", text[:1000]))))
        if None not in listed and len(listed) > 1 and len(set(listed.values())) == 1:
            return set(filter(None, listed))
        clauses = [clause for step in steps for clause in _CLAUSE.split(step)]
        named = [(clause, labels) for clause in clauses if (labels := self._named(clause, states))]
        if not named:
            return set()
        opening = self._opening(clauses[0])
        # A reply that goes through the options in order has not chosen the first.
        survey = [self._opening(clause) for clause, _ in named[:2]] == [
            {label} for label in [*self.texts][:2]
        ]
        if survey and all(len(clause) < 4 for clause, _ in named):
            return set(self.texts)
        if announced and named[0][0] == clauses[0]:
            return named[0][1]
        shared = set(_keys(self.stem, content=True).split())
        overlap = {clause: len(shared & set(_keys(clause).split())) for clause, _ in named}
        for decisive in (
            [
                labels
                for clause, labels in named[-1:]
                if conclusions.CONCLUDES.match(clause) or len(clause.strip(" *.()")) == 1
            ],
            [labels for clause, labels in named if _APPROVES.search(clause)],
            [named[0][1]] if opening and named[0][0] == clauses[0] and not survey else [],
            [labels for clause, labels in named[:1] if self.meant_by(clause) and not survey],
            [labels for clause, labels in named if overlap[clause] == max(overlap.values())],
        ):
            if decisive:
                return set().union(*decisive)
        return set()

    def _opening(self, clause: str) -> set[str]:
        """The label that opens a clause, any joined to it, and the option whose words follow it."""
        found = _OPENING.match(clause)
        if not found or (label := (found[1] or found[2]).upper()) not in self.texts:
            return set()
        rest = clause[found.end() :]
        labels = {label, self.meant_by(rest.lstrip(".):]*- ")) or label}
        if another := _ANOTHER.match(rest):
            labels.add(another[1])
        return labels & self.texts.keys()

    def _named(self, clause: str, states: Callable[[str, str], bool]) -> set[str]:
        if whole := self.meant_by(clause):
            return {whole}
        keys = _keys(clause)
        quoted = {label: _keys(words) for label, words in self.texts.items()}
        quoted = {label: words for label, words in quoted.items() if words and f" {words} " in f" {keys} "}
        # The question's and the options' own words neither reject nor name anything: "D. Neither A nor B".
        own = clause
        for label in quoted:
            if len(self.texts[label]) > 1:
                own = re.sub(re.escape(self.texts[label].rstrip(".")), "_", own, flags=re.IGNORECASE)
        rejections = {word.lower() for word in _REJECTS.findall(own)}
        rejects = rejections - {word.lower() for word in _REJECTS.findall(self.stem)}
        opening = self._opening(clause)
        if rejects and not (opening and re.match(r"\W*\w\W+(?!is\b)", own) and not _verdict_on(own)):
            return set()
        if labels := opening or {"".join(found).upper() for found in _NAMED.findall(own)} & self.texts.keys():
            return labels
        longest = [a for a, words in quoted.items() if not _within(words, list(quoted.values()))]
        stated = {label for label in longest or self.texts if states(self.texts[label], clause)}
        return stated or (set(longest) if len(longest) > 1 else set())


def _verdict_on(clause: str) -> bool:
    """Does a clause that opens with an option go on to reject it, as against explaining it?"""
    return bool(
        re.search(r"(?i)\b(?:incorrect|wrong|not (?:correct|right))\b|_\W*(?:is |does )?(?:no|false)", clause)
    )


def _within(words: str, others: Sequence[str]) -> bool:
    return any(words != other and f" {words} " in f" {other} " for other in others)


def _keys(text: str, content: bool = False) -> str:
    """Words as compared, with the signs between them: x + 1 is not x - 1."""
    tokens = [token for token in tokenise(text) if token.content or not content]
    return " ".join(part for t in tokens for part in (*re.findall(r"[-+<>^]", t.gap), t.key))
