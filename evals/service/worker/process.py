"""The process that runs trials for every browser session, so that no tab or script thread has to.

Commands, keys included, arrive as JSON lines on standard input. It stops its runs and leaves when that
closes, which happens however the app ends.
"""

import asyncio
import gc
import json
import os
import signal
from typing import TextIO

from bakeoff.agents.models.credentials import Credentials, Server
from bakeoff.agents.runtime.errors import KnownError
from bakeoff.evals.jobs import loop


async def serve(requests: TextIO, replies: TextIO) -> None:
    # Imported here, where the loop's settings for the garbage collector make it a fifth quicker.
    from bakeoff.evals.service.worker.commands import Commands

    gc.freeze()
    commands = Commands()
    while line := await asyncio.to_thread(requests.readline):
        credentials = Credentials()
        try:
            name, values, servers, arguments = json.loads(line)
            credentials = Credentials(values, {label: Server(**server) for label, server in servers.items()})
            reply = json.dumps({"result": getattr(commands, name)(credentials, **arguments)})
        except KnownError as error:
            reply = json.dumps({"error": str(error)})
        except Exception as error:  # every session's runs are in this process
            problem = f"The worker could not do that. {type(error).__name__}: {error}"
            reply = json.dumps({"error": credentials.clean(problem)})
        print(reply, file=replies, flush=True)
    tasks = [task for _, task in commands.jobs.values()]
    for task in tasks:
        task.cancel("The app was closed.")
    await asyncio.gather(*tasks, return_exceptions=True)
    # A download or conversion in a thread cannot be cancelled, and the loop would wait for it.
    os._exit(0)


def main() -> None:
    # Ctrl-C reaches the whole terminal; the app's exit closes our input, which is the orderly way out.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library or a user's agent prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Nor may an agent that calls input() read a command, which holds keys.
    requests = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    loop.run(serve(requests, replies))


if __name__ == "__main__":
    main()
