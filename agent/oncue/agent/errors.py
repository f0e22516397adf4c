"""What can go wrong in an agent, each with a message that is fit to show."""

RESULT_LIMIT = 1 << 20
RESULT_TOO_LARGE = "the result is larger than the limit of 1 MiB"


class AgentError(Exception):
    """The agent cannot start, or cannot go on."""


class JobError(Exception):
    """A job cannot be started, or left something that cannot be used."""


class NotYet(Exception):
    """A job cannot be started while another runs. The message is the words that follow "waiting"."""
