"""Attempts that are a command or a script on the agent's own machine."""

import os
from collections.abc import Callable
from functools import partial

from oncue.agent.attempts import results
from oncue.agent.attempts.attempt import COMPLETED, FAILED, Attempt
from oncue.agent.attempts.folders import read_left
from oncue.agent.attempts.jobs import encode
from oncue.agent.errors import RESULT_LIMIT, JobError
from oncue.agent.executors.base import SupervisedExecutor
from oncue.agent.process.protocol import Command, Exit
from oncue.agent.process.system import describe_exit


class CommandExecutor(SupervisedExecutor):
    def start(self, attempt: Attempt) -> None:
        job = attempt.job
        command = job.command if job.action == "run" else _script(attempt)
        if account := job.policy.account(job.user):
            attempt.make_folder().hand_over(account)
        variables = attempt.variables()
        # Nothing is written unless the job makes this file.
        variables["ONCUE_RESULT"] = result_path(attempt)
        attempt.state = account and account.uid
        attempt.spawn(job.in_context(command, job.environment | encode(variables), account))
        self.attach(attempt)

    def exited(self, attempt: Attempt, exit: Exit) -> None:
        finish_process(attempt, exit.code, owner=attempt.state)


def result_path(attempt: Attempt) -> str:
    return f"{attempt.folder.path if attempt.folder else attempt.host.work_folder}{os.sep}{attempt.token:x}.json"


def finish_process(attempt: Attempt, code: int | None, *, owner: int | None = None) -> None:
    """Finishes an attempt by its exit code and its result file, which must belong to `owner` if that is given."""
    if code is None:
        return attempt.finish(FAILED)
    if not os.access(path := result_path(attempt), os.F_OK):
        return finish_exit(attempt, code, None)
    attempt.result_file = path
    return finish_exit(attempt, code, partial(read_left, path, "ONCUE_RESULT", owner, RESULT_LIMIT))


def finish_exit(attempt: Attempt, code: int, read_result: Callable[[], bytes] | None, cause: str = "") -> None:
    """`cause` tells more about a failure than its code does."""
    # A signal counts as a shell reports it. Windows has codes beyond the range of the API, which cmd shows as negative.
    shown = 128 - code if code < 0 else code - (code >> 31 << 32)
    status, reason, result = COMPLETED, "", ""
    if shown not in attempt.job.ok_exit_codes:
        status = FAILED
        reason = cause or describe_exit(code) if code else "exited with code 0, which `ok_exit_codes` does not list"
    if read_result:
        try:
            result = results.from_file(read_result(), attempt.job.secrets)
        except JobError as error:
            if status == COMPLETED:
                status, reason = FAILED, str(error)
    return attempt.finish(status, reason, shown, result)


def _script(attempt: Attempt) -> Command:
    job, inputs = attempt.job, attempt.lease.inputs
    command = job.script_command(job.job.script, inputs.args if inputs.HasField("args") else job.job.args)
    if job.policy.only_scripts_in:
        path = job.policy.script(job.job.folder, job.job.script)
        job.policy.check_named(path, [*job.job.env, *job.params, *inputs.params, *inputs.env])
    return command
