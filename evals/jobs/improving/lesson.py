"""Its place on Learn, beside what the teacher is really asked."""

from bakeoff.evals.jobs.improving.teacher import ASK
from bakeoff.evals.tasks.pictures import Lesson

IDEA = """One sentence can decide whether a small model does a step well. A teacher model reads the trials
that failed, and writes new texts for that step's prompt. Beside this is what it is asked.

The texts are raced on some of the questions. The winner's score there runs high: of eight equal texts, one
always wins by luck.

So the winner meets the original once more, on questions that neither the teacher nor the race saw. Only that
comparison counts, and "no gain shown" is a result.

To try it, click a cell on Results and choose Improve a prompt."""
LESSON = Lesson(
    IDEA, ASK, command="bakeoff improve NAME --cell corrective_rag --prompt grade --teacher MODEL"
)
