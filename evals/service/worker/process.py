"""The process that runs trials for every browser session, so that no tab or script thread has to.

Numbered commands, keys included, arrive pickled on standard input, which only the app holds. Each is answered when
it is ready. The process stops its runs and leaves when the input closes, which happens however the app ends.
"""

import asyncio
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

from bakeoff.agents.models.credentials import Credentials
from bakeoff.agents.runtime.errors import KnownError
from bakeoff.evals.jobs import loop
from bakeoff.evals.service.worker.commands import Commands
from bakeoff.evals.service.worker.requests import JobRequest


async def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    commands = Commands()

    async def answer(number: int, request: bytes) -> None:
        replies.write(await _reply(commands, number, request))
        replies.flush()

    answering = set[asyncio.Task[None]]()
    # A thread of its own, since jobs can fill the loop's usual pool.
    with ThreadPoolExecutor(1) as reader, suppress(EOFError, pickle.UnpicklingError):
        while True:
            request = await asyncio.wrap_future(reader.submit(pickle.load, requests))
            answering.add(task := asyncio.create_task(answer(*request)))
            task.add_done_callback(answering.discard)
    await commands.close()
    # A download or conversion in a thread cannot be cancelled, and the loop would wait for it.
    os._exit(0)


async def _reply(commands: Commands, number: int, request: bytes) -> bytes:
    args: tuple[object, ...] = ()
    try:
        command, args, named = pickle.loads(request)
        return pickle.dumps((number, None, await command(commands, *args, **named)))
    except KnownError as error:
        problem = str(error)
    except Exception as error:  # every session's runs are in this process
        problem = f"The worker could not do that. {type(error).__name__}: {error}"
        for each in args:
            if isinstance(keys := each.credentials if isinstance(each, JobRequest) else each, Credentials):
                problem = keys.clean(problem)
    return pickle.dumps((number, problem, None))


def main() -> None:
    # Ctrl-C reaches the whole terminal; the app's exit closes our input, which is the orderly way out.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library or a user's agent prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Nor may an agent that calls input() read a command, which holds keys.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    loop.run(serve(requests, replies))


if __name__ == "__main__":
    main()
