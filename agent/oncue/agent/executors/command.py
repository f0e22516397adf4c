"""Attempts that are a command or a script."""

import os

from oncue.agent import clock
from oncue.agent.attempts import results
from oncue.agent.attempts.attempt import COMPLETED, FAILED, LAPSED, LOST, Attempt
from oncue.agent.attempts.folders import take_file
from oncue.agent.attempts.jobs import encode
from oncue.agent.errors import JobError
from oncue.agent.process import reaper
from oncue.agent.process.child import Process, describe_exit, roster
from oncue.agent.process.process_table import kill_after


class ProgramRun:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        job, lease = attempt.job, attempt.lease
        if job.action == "run":
            argv = job.command
        else:
            argv = job.script_command(
                job.job.script, lease.inputs.args if lease.inputs.HasField("args") else job.job.args
            )
            if job.policy.only_scripts_in:
                job.policy.check_named(argv[0], [*job.job.env, *job.params, *lease.inputs.params, *lease.inputs.env])
        self._account = job.policy.account(job.user)
        if self._account:
            attempt.make_folder().hand_over(self._account)
        # Nothing is written unless the job makes this file.
        self._result = f"{attempt.folder.path if attempt.folder else attempt.host.work_folder}/{attempt.token:x}.json"
        variables = attempt.variables()
        variables["ONCUE_RESULT"] = self._result
        self._process = Process(
            attempt.host.loop,
            argv,
            job.environment | encode(variables),
            self._wrote,
            self._exited,
            cwd=job.cwd,
            account=self._account,
            lease=job.lease,
        )
        attempt.work = self

    def stop(self) -> None:
        lease = self._attempt.job.lease
        left = (roster.base + kill_after(lease) - clock.now()) / clock.SECOND
        lapsing = self._attempt.ending == (LOST, LAPSED)
        self._process.stop(min(reaper.GRACE, left) if lapsing else reaper.GRACE)

    def _wrote(self, data: bytes) -> None:
        attempt = self._attempt
        attempt.write(data)
        if attempt.host.uploads.full and attempt.output and attempt.output.streaming:
            self._process.output.pause()
            attempt.host.uploads.when_room(self._process.output.resume)

    def _exited(self, code: int) -> None:
        attempt = self._attempt
        status, reason, result = (FAILED, describe_exit(code), "") if code else (COMPLETED, "", "")
        if code and self._process.lapsed:
            status, reason = LOST, LAPSED
        if os.access(self._result, os.F_OK):
            try:
                data = take_file(self._result, "ONCUE_RESULT", self._account, results.LIMIT)
                result = results.from_file(data, attempt.job.secrets)
            except JobError as error:
                if not code:
                    status, reason = FAILED, str(error)
        attempt.finish(status, reason, code if code >= 0 else 128 - code, result)
