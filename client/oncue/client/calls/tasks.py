"""Calls that look at tasks, queues and agents, and steer them."""

from datetime import datetime

from oncue.client.calls.base import Base, enum_value, timestamp
from oncue.client.results import Agent, Decision, Firings, Limit, Probed, Queue, Task
from oncue.v1 import queue_pb2
from oncue.v1 import queue_service_pb2 as queues
from oncue.v1 import task_service_pb2 as pb
from oncue.v1.schedule_pb2 import Schedule


class TaskCalls(Base):
    async def tasks(
        self,
        *,
        project: str = "",
        search: str = "",
        state: str = "",
        by_next_firing: bool = False,
        limit: int | None = None,
    ) -> list[Task]:
        """Tasks by name. `state` is failing, late, running or disabled."""
        request = pb.ListTasksRequest(project=project, search=search, state=state, by_next_firing=by_next_firing)
        return list(
            map(Task, await self._pages("TaskService/ListTasks", request, pb.ListTasksResponse, "tasks", limit))
        )

    async def get_task(self, task: str) -> Task:
        """A task as it stands, with its triggers and definition."""
        return Task(await self._call("TaskService/GetTask", pb.GetTaskRequest(task=task), pb.TaskInfo))

    async def set_enabled(self, task: str, enabled: bool, *, trigger: str = "") -> Task:
        """Switch a task, or one of its triggers, on or off."""
        request = pb.SetEnabledRequest(task=task, trigger=trigger, enabled=enabled)
        return Task(await self._call("TaskService/SetEnabled", request, pb.TaskInfo))

    async def reset_trigger(self, task: str, trigger: str = "") -> Task:
        """Forget a trigger's stored value, partial `all` and count of runs."""
        request = pb.TriggerRequest(task=task, trigger=trigger)
        return Task(await self._call("TaskService/ResetTrigger", request, pb.TaskInfo))

    async def probe(self, task: str, trigger: str = "") -> Probed:
        """Read a watch once, storing nothing."""
        request = pb.TriggerRequest(task=task, trigger=trigger)
        return Probed(await self._call("TaskService/Probe", request, pb.ProbeResponse))

    async def next_firings(self, task: str = "", *, after: datetime | None = None, count: int = 5) -> list[Firings]:
        """The coming firings of a task, or of each that has a schedule."""
        request = pb.NextFiringsRequest(task=task, after=timestamp(after), count=count)
        found = await self._pages("TaskService/NextFirings", request, pb.NextFiringsResponse, "tasks", None)
        return list(map(Firings, found))

    async def preview_schedule(self, schedule: Schedule, *, task: str = "", count: int = 5) -> Firings:
        """The summary and first firings of a schedule that is not stored."""
        request = pb.PreviewScheduleRequest(schedule=schedule, task=task, count=count)
        return Firings((await self._call("TaskService/PreviewSchedule", request, pb.PreviewScheduleResponse)).firings)

    async def decisions(self, task: str, *, limit: int | None = 100) -> list[Decision]:
        """Why firings made no run, newest first."""
        request = pb.ListDecisionsRequest(task=task)
        found = await self._pages("TaskService/ListDecisions", request, pb.ListDecisionsResponse, "decisions", limit)
        return list(map(Decision, found))

    async def why(self, subject: str | int, *, at: datetime | None = None, until: datetime | None = None) -> list[str]:
        """Sentences that explain a task, by name, or a run, by id. `at` asks about a past moment, or up to `until`."""
        request = pb.WhyRequest(run_id=subject) if isinstance(subject, int) else pb.WhyRequest(task=subject)
        request.MergeFrom(pb.WhyRequest(at=timestamp(at), until=timestamp(until)))
        return list((await self._call("TaskService/Why", request, pb.WhyResponse)).sentences)

    async def queues(self) -> list[Queue]:
        """The queues that the caller's projects may use."""
        request = queues.ListQueuesRequest()
        found = await self._pages("QueueService/ListQueues", request, queues.ListQueuesResponse, "queues", None)
        return list(map(Queue, found))

    async def set_queue_state(self, queue: str, state: str, *, until: datetime | None = None) -> Queue:
        """`state` is open, paused or disabled. A pause may end by itself, at `until`."""
        request = queues.SetQueueStateRequest(
            queue=queue, state=enum_value(queue_pb2.Queue.State, state), until=timestamp(until)
        )
        return Queue(await self._call("QueueService/SetQueueState", request, queues.QueueInfo))

    async def scripts(self, queue: str) -> list[str]:
        """The executables in a queue's task folder."""
        request = queues.ListScriptsRequest(queue=queue)
        return list((await self._call("QueueService/ListScripts", request, queues.ListScriptsResponse)).scripts)

    async def agents(self) -> list[Agent]:
        """The agents of the queues that the caller may use."""
        request = queues.ListAgentsRequest()
        found = await self._pages("QueueService/ListAgents", request, queues.ListAgentsResponse, "agents", None)
        return list(map(Agent, found))

    async def limits(self) -> list[Limit]:
        """Limits, with the runs that hold them and wait for them."""
        request = queues.ListLimitsRequest()
        found = await self._pages("QueueService/ListLimits", request, queues.ListLimitsResponse, "limits", None)
        return list(map(Limit, found))

    async def drain_agent(self, agent: str) -> Agent:
        """Give an agent, by name or id, no new work until it is resumed. Its runs go on."""
        return Agent(
            await self._call("QueueService/DrainAgent", queues.DrainAgentRequest(agent=agent), queues.AgentInfo)
        )

    async def resume_agent(self, agent: str) -> Agent:
        """Give a drained agent work again."""
        request = queues.DrainAgentRequest(agent=agent, resume=True)
        return Agent(await self._call("QueueService/DrainAgent", request, queues.AgentInfo))

    async def restart_agent(self, agent: str) -> Agent:
        """Restart an agent on the code now installed, while its runs go on. Returns when it is back."""
        request = queues.RestartAgentRequest(agent=agent)
        return Agent(await self._call("QueueService/RestartAgent", request, queues.AgentInfo))

    async def forget_agent(self, agent: str) -> None:
        """Forget an agent that is gone for good, by name or id. What it held is lost at once."""
        await self._call("QueueService/ForgetAgent", queues.ForgetAgentRequest(agent=agent), queues.ForgetAgentResponse)
