"""Every failure that we expect is a cause and a next step."""


class Error(Exception):
    """The work failed."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n{fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class UsageError(Error):
    """Bad usage, bad configuration or a refused cell."""

    exit_code = 2


class TimeLimitError(Error):
    """The time limit was reached; another run goes on from here."""

    exit_code = 75
