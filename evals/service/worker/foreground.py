"""Do a job in this process and wait for it, as the command line and the Python API do."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, TypeVar

from bakeoff.agents.runtime.progress import Progress
from bakeoff.evals.jobs.job import Job, JobStatus
from bakeoff.evals.reporting.wording import describe_progress

J = TypeVar("J", bound=Job)


def status_in_words(job: Job) -> JobStatus:
    """Its status, with the progress of its experiment put into `doing` and `share`."""
    status = job.status()
    if not status.experiment:
        return status
    doing, share = describe_progress(status.experiment)
    return replace(status, doing=": ".join(filter(None, [status.doing, doing])), share=share, experiment=None)


def run_here(
    job: J, work: Callable[[J], Awaitable[Any]], show: Progress, start: Callable[[Any], Any] = asyncio.run
) -> None:
    """Run a job to its end. Ctrl-C stops it in good order, and is raised again. `start` runs the event loop."""
    interrupted = threading.Event()

    async def watched() -> None:
        task = asyncio.create_task(job.run(work))
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if interrupted.is_set() and not task.cancelling():
                task.cancel()
        task.result()

    # In a thread, since a notebook's event loop is already running in this one.
    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(contextvars.copy_context().run, start, watched())
            while not wait([running], timeout=0.3).done:
                status = status_in_words(job)
                show(status.doing, status.share)
        finally:
            interrupted.set()
    running.result()
