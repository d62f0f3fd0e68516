"""A provider with a setting of its own. It needs this file, a line in PROVIDERS and a line in SETTINGS."""

from bakeoff.agents.models import openai
from bakeoff.agents.models.provider import Provider, chat_probe
from bakeoff.agents.models.row_settings import Setting

TOP_K = Setting("Top k", "a whole number", lambda text: str(int(text)) if text.isdecimal() else None, int)


class Acme(Provider):
    title = "Acme"
    key_name = "ACME_API_KEY"
    address_name = "ACME_BASE_URL"
    takes = ("top_k",)

    def list_models(self, credentials):
        return ["good"]

    def check(self, name, settings, credentials, needs_tools):
        url = f"{self.url(credentials)}/chat/completions"
        self.probe(url, credentials, chat_probe(name, "max_tokens", needs_tools, settings))

    def connect(self, name, settings, credentials, home, progress):
        url, key = self.url(credentials), credentials.key(self.key_name)
        return openai.connect(name, url, key, settings, extra_body=dict(settings.further))
