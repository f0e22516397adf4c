"""Every call of the API, written once as a coroutine. A module for each service or two."""

from oncue.client.calls.access import AccessCalls
from oncue.client.calls.chains import ChainCalls
from oncue.client.calls.definitions import DefinitionCalls
from oncue.client.calls.runs import RunCalls
from oncue.client.calls.starting import StartingCalls
from oncue.client.calls.tasks import TaskCalls


class Calls(StartingCalls, RunCalls, ChainCalls, TaskCalls, DefinitionCalls, AccessCalls):
    pass
