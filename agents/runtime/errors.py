"""The ways a trial can end without an answer. Whose fault it was decides how it is scored."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names it and the fix."""


class TrialEnded(Exception):
    """Ends a trial. An agent is never shown one of these to correct."""

    status = "agent_error"


class LimitReached(TrialEnded):
    status = "limit"


class DeadlinePassed(TrialEnded):
    status = "timeout"


class ProviderError(TrialEnded):
    """A service failed. `fatal` means that every later call would fail the same way."""

    status = "provider_error"

    def __init__(
        self, message: str, *, retryable: bool = False, fatal: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.fatal = fatal
        self.retry_after = retry_after


class MalformedToolCall(TrialEnded):
    """The service worked, but could not parse the tool call that the model wrote."""
