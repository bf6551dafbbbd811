"""Failures whose message is written for the user."""

from monitor.redaction import redact, redact_sql


class MonitorError(Exception):
    """Something failed at run time."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class ConfigError(MonitorError):
    """The config or the command line must change."""

    exit_status = 2


class SourceError(MonitorError):
    """The users' database could not be read."""


class SourceConflict(SourceError):
    """A statement ran into someone else's work, such as a lock, and may pass if tried again."""


class SourceRefusal(SourceError):
    """The users' database is well, and refuses a statement."""


class SchemaError(SourceError, ConfigError):
    """The users' database answers, but is not as the config says."""


class Interrupted(MonitorError):
    """A call was ended because the daemon is stopping. It says nothing of the database."""


class StoreError(MonitorError):
    """Our own database could not be read or written."""


class DeliveryError(MonitorError):
    """A receiver did not accept a notification."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class MessageRejected(DeliveryError):
    """A receiver will never accept this notification, so trying again would only hold up the next."""


class MessageTooLarge(MessageRejected):
    """A shorter one might be accepted."""


def first_line(error: BaseException) -> str:
    """What the driver said, without the statement and parameters that SQLAlchemy appends."""
    cause = getattr(error, "orig", None) or error
    line = next(iter(str(cause).strip().splitlines()), type(cause).__name__)
    return redact_sql(redact(line)[:1000])[:400]
