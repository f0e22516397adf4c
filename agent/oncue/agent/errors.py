"""What can go wrong in an agent, each with a message that is fit to show."""


class AgentError(Exception):
    """The agent cannot start, or cannot go on."""


class JobError(Exception):
    """A job cannot be started, or left something that cannot be used."""
