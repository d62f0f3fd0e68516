"""The ways a trial can end without an answer. Whose fault it was decides how it is scored."""


class KnownError(Exception):
    """Its message names the cause and the fix, and is shown with no traceback."""


class InputError(KnownError, ValueError):
    """Something the user gave cannot be used."""


class TrialEnded(Exception):
    """Ends a trial. An agent is never shown one of these to correct."""

    status = "agent_error"
    cause = "crash or no answer"


class LimitReached(TrialEnded):
    status = "limit"
    cause = "loop or overrun"


class OutOfContext(LimitReached):
    cause = "beyond the model's context"


class DeadlinePassed(LimitReached):
    status = "timeout"


class ProviderError(TrialEnded, KnownError):
    """A service failed. `fatal` means that every later call would fail the same way."""

    status = "provider_error"
    cause = ""

    def __init__(
        self, message: str, *, retryable: bool = False, fatal: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.fatal = fatal
        self.retry_after = retry_after


class RateLimited(ProviderError):
    """Too many requests for now. Such limits are usually counted by the minute."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retryable=True)


class ModelUnavailable(ProviderError):
    """Every later call to this model would fail the same way, though its service's other models may work."""

    def __init__(self, message: str) -> None:
        super().__init__(message, fatal=True)


class CapReached(ProviderError):
    """No more may be spent. The run stops, and a trial that this cut short is run again on resume."""

    def __init__(self, message: str) -> None:
        super().__init__(message, fatal=True)


class NotSent(TrialEnded):
    """The provider's client could not make a request out of the agent's call. That may be the agent's bug."""

    def __str__(self) -> str:
        return f"The agent's call to the model could not be made. {self.args[0]}"


class Refused(TrialEnded):
    cause = "the model refused"


class OutOfRoom(TrialEnded):
    cause = "cut off by the output cap"


class Interrupted(TrialEnded):
    cause = "waiting for a person"


class MalformedToolCall(TrialEnded):
    """The service worked, but the tool call that the model wrote could not be parsed."""

    cause = "bad tool call"


class FilesNotTaken(ProviderError):
    """An agent or its model cannot be given a file. The trial is missing, and is not answered without it."""
