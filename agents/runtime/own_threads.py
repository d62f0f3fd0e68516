"""Keep a trial's context in the threads that a user's code starts.

Python starts each thread with none, and a model call made there would escape the budget, the trace and the bill.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import cache, partial, wraps
from typing import Any

from bakeoff.agents.runtime.context import in_trial
from bakeoff.agents.runtime.guest_loop import VISIT


@cache
def follow_threads() -> None:
    """A thread or a pool that is not used by a user's code in a trial is untouched."""
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_in_trial(thread: Any) -> None:
        if VISIT.get() and in_trial():
            thread.run = partial(copy_context().run, thread.run)
        start(thread)

    @wraps(submit)
    def submit_in_trial(pool: Any, work: Any, /, *given: Any, **named: Any) -> Any:
        if not VISIT.get():
            return submit(pool, work, *given, **named)
        # The work belongs to the trial. The pool's thread does not, as it may serve others later.
        return Context().run(submit, pool, copy_context().run, work, *given, **named)

    threading.Thread.start = start_in_trial  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_trial  # type: ignore[method-assign]
