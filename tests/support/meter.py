"""The scripted server's own count of what it has billed."""

import json
import threading

from support.server import Raw, Reply, _openai

# Dollars a million tokens.
PRICE = {"input": 2.5, "output": 10}
PRICE_FLAG = "{input},{output}".format(**PRICE)


class Meter:
    """A script around another. A request is billed as it arrives, whether or not anyone waits for the reply."""

    def __init__(self, script, output_tokens=400, counts=lambda request: True, free=()):
        self.script, self.output_tokens, self.counts, self.free = script, output_tokens, counts, free
        self.calls = []
        self._lock = threading.Lock()

    @property
    def usd(self):
        return sum(self.calls)

    def passed_by_at_most_one_call(self, cap):
        return 0 < self.usd <= cap + max(self.calls)

    def __call__(self, request):
        prompt = len(json.dumps(request.messages)) // 4
        usd = (prompt * PRICE["input"] + self.output_tokens * PRICE["output"]) / 1e6
        usd *= request.model not in self.free
        with self._lock:
            self.calls.append(usd)
        reply = self.script(request)
        if isinstance(reply, Raw):
            # An error is not billed.
            with self._lock:
                self.calls.remove(usd)
            return reply
        usage = {"prompt_tokens": prompt, "completion_tokens": self.output_tokens}
        usage["total_tokens"] = prompt + self.output_tokens
        shaped = _openai(request, Reply(reply) if isinstance(reply, str) else reply)
        return shaped | {"usage": usage if self.counts(request) else None}
