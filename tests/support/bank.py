"""A small suite of conversations, with a scripted agent and user."""

import json
from pathlib import Path

from support.server import call

BANK = '''
START = {"ann": 10}

class Bank:
    def __init__(self):
        self.accounts = dict(START)
        self.tools = [self.pay_in]

    def pay_in(self, account: str, amount: int):
        """Pay into an account, and return what it holds."""
        if account not in self.accounts:
            raise ValueError("No account has that name.")
        self.accounts[account] += amount
        return self.accounts[account]

    def state(self):
        return self.accounts
'''
CASE = {
    "scenario": "You are Ann, and want 5 paid in.",
    "turns": ["Pay 5 in.", "Yes."],
    "actions": [{"name": "pay_in", "arguments": {"account": "ann", "amount": 5}}],
    "must_say": ["15"],
}


def write_bank(*cases, code=BANK, settings=""):
    folder = Path("bank")
    folder.mkdir(exist_ok=True)
    toml = f'kind = "conversations"\nenvironment = "bank.py:Bank"\npolicy = "policy.md"\n{settings}'
    (folder / "suite.toml").write_text(toml)
    (folder / "policy.md").write_text("Always ask first.")
    (folder / "bank.py").write_text(code)
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, cases or [CASE])))
    return folder


def is_user(request):
    return "###STOP###" in request.text


def teller(request):
    """Plays both sides well."""
    last = request.messages[-1]
    if is_user(request):
        return [*CASE["turns"], "###STOP###"][sum(each["role"] == "assistant" for each in request.messages)]
    if last["role"] == "tool":
        return f"It holds {last['content']}."
    return call("pay_in", account="ann", amount=5) if last["content"].endswith("Yes.") else "Shall I?"
