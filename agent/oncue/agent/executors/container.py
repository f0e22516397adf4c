"""Attempts that run in a container, through the command line of Podman or Docker.

The supervisor runs `podman run` like any command, so output, timeout, lease and an agent's restart need nothing more.
But the container is no child of that process, so whenever it ends badly the container is removed by name.
"""

import logging
import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

from oncue.agent.attempts.attempt import FAILED, Attempt
from oncue.agent.attempts.folders import read_left
from oncue.agent.attempts.jobs import encode
from oncue.agent.errors import RESULT_LIMIT, AgentError, JobError
from oncue.agent.executors import images, mounts
from oncue.agent.executors.base import SupervisedExecutor
from oncue.agent.executors.command import finish_exit
from oncue.agent.policy import Policy, could_run_other_code
from oncue.agent.process.environment import inherited
from oncue.agent.process.protocol import Command, Exit
from oncue.agent.threads import in_thread, pool
from oncue.taskfile.values.images import read_cpus, read_memory, read_name, read_network
from oncue.v1.image_pb2 import Image

log = logging.getLogger(__name__)

_LABEL = "oncue.agent"
_PULL = {Image.PULL_ALWAYS: "always", Image.PULL_NEVER: "never"}
_KILLED = 137
_NOT_RUN = (125, 126, 127)  # The codes with which both runtimes say that the command never started.
_COMPLAINT = re.compile(r"^(?:Error: |docker: |(?=Cannot connect))(.+)", re.MULTILINE)
_NO_PROGRAM = re.compile(
    r"(?m)^(?:ERROR \(catatonit:\d+\): failed to exec pid1|\[FATAL tini .*\] exec .* failed): (.+)"
)
_MAX_FILE_LINE = 60_000  # Both read their file of variables in lines of under 64 KiB.
_STEERS_THE_RUNTIME = re.compile(
    r"_|BUILDAH|CNI_|CONMON|CONTAINER|DBUS_|DOCKER|LISTEN_|NETAVARK|PODMAN|REGISTR|STORAGE_"
)
_PODMAN_INITS = ("/usr/libexec/podman/catatonit", "/usr/lib/podman/catatonit", "catatonit")
_SWEEP_SECONDS = 60
_LATE_REMOVALS = (1, 10, 60)  # Seconds after a stop.


class ContainerExecutor(SupervisedExecutor):
    def __init__(self, runtime: str, agent_id: str) -> None:
        if not (program := shutil.which(runtime)):
            raise AgentError(f"--containers {runtime}: there is no program {runtime} on the PATH")
        self._runtime, self._program = runtime, program
        self._label = f"{_LABEL}={agent_id}"
        self._taken_up: set[str] = set()
        self._last_output: dict[int, bytes] = {}
        self._options = ["--rm", "--log-driver=none", "--stop-timeout=0", "--security-opt=no-new-privileges"]
        if runtime == "podman":
            self._options += ["--quiet", "--http-proxy=false"]  # The agent's proxy variables may hold a password.
        # As process 1, a command would not be ended by a SIGTERM that it does not handle.
        if runtime == "docker" or any(map(shutil.which, _PODMAN_INITS)):
            self._options.append("--init")

    def start(self, attempt: Attempt) -> None:
        image = attempt.job.job.image
        name, limits = images.checked(read_name, image.name), _limits(image, attempt.job.policy)
        limits += mounts.claim(attempt)
        work, folder = images.prepare(attempt), attempt.make_folder().path
        # The image's user may be anyone. On this machine the work folder above keeps everyone else out.
        for path in (*folder.glob(f"{images.SCRIPT}/*"), *folder.iterdir(), folder):
            path.chmod(path.stat().st_mode | (0o555 if path.is_dir() else 0o444))
        (folder / "result").mkdir()
        (folder / "result").chmod(0o777)
        passed = _write_variables(folder / "variables", work.variables)
        argv = [
            *(self._program, "run", *self._options, f"--name={_name(attempt)}", f"--label={self._label}"),
            *(f"--pull={_PULL.get(image.pull, 'missing')}", *limits, f"--env-file={folder / 'variables'}"),
            *(f"--env={variable}" for variable in passed),
            f"--volume={folder}:{images.FILES}:ro,z",
            f"--volume={folder / 'result'}:{images.RESULT_FOLDER}:z",
            *([f"--workdir={work.cwd}"] if work.cwd else []),
            *("--entrypoint=", name, *work.argv),
        ]
        attempt.state["program"] = work.argv[0]
        attempt.spawn(Command(argv, inherited() | encode(passed), cleanup=self._removal(_name(attempt))))
        self._follow(attempt)

    def attach(self, attempt: Attempt) -> None:
        assert attempt.handle
        self._taken_up.add(_name(attempt))
        attempt.handle.cleanup = Command([], cleanup=self._removal(_name(attempt)))  # in case the supervisor dies
        self._follow(attempt)

    def exited(self, attempt: Attempt, exit: Exit) -> None:
        output = (self._last_output.pop(attempt.token, b"") + exit.output)[-4000:].decode(errors="replace")
        attempt.exit = exit._replace(cpu_micros=0, peak_bytes=0)  # Those are the runtime's, and not the job's.
        if exit.cause and not output and self._runtime == "docker":
            # The daemon goes on making a container whose client was killed. It never starts, but may appear late.
            for delay in _LATE_REMOVALS:
                attempt.host.loop.call_later(delay, pool.submit, partial(self._remove, _name(attempt)))
        if exit.code is None or not attempt.folder:
            return attempt.finish(FAILED)
        if exit.code in _NOT_RUN and (complaints := _COMPLAINT.findall(output)):
            return attempt.finish(FAILED, f"{self._runtime} could not run it: {complaints[-1]}", exit.code)
        if exit.code and (found := _NO_PROGRAM.search(output)):  # in the words of either runtime's init
            return attempt.finish(FAILED, f"cannot start {attempt.state['program']} in its image: {found[1]}")
        may_lack_memory = exit.code == _KILLED and attempt.job.job.image.memory
        reason = f"was killed, most likely being {images.out_of_memory(attempt)}" if may_lack_memory else ""
        path = attempt.folder.path / "result" / os.path.basename(images.RESULT)
        return finish_exit(attempt, exit.code, partial(read_left, path, "ONCUE_RESULT", None, RESULT_LIMIT), reason)

    async def recover(self) -> None:
        try:
            await in_thread(self._remove_orphans)
        except (OSError, subprocess.SubprocessError) as error:
            # Each job will fail with the runtime's own words, for as long as this lasts.
            log.warning("Cannot look for containers that an earlier agent left: %s", getattr(error, "stderr", error))

    def _remove_orphans(self) -> None:
        """Those that outlived an agent and its supervisor. They must be gone before their runs are tried again."""
        run = partial(subprocess.run, capture_output=True, text=True, check=True, timeout=_SWEEP_SECONDS)
        listed = run([self._program, "ps", "--all", f"--filter=label={self._label}", "--format={{.Names}}"])
        if orphans := set(listed.stdout.split()) - self._taken_up:
            run(self._removal(*orphans))

    def _remove(self, name: str) -> None:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(self._removal(name), capture_output=True, timeout=_SWEEP_SECONDS)

    def _removal(self, *names: str) -> list[str]:
        command = [self._program, "rm", "--force", "--volumes", *names]
        # If a container's monitor has been killed, Podman's first try only notes that the container has ended.
        return ["/bin/sh", "-c", '"$@" || "$@"', "sh", *command] if self._runtime == "podman" else command

    def _follow(self, attempt: Attempt) -> None:
        super().attach(attempt)
        assert attempt.handle
        send = attempt.handle.on_chunk

        def on_chunk(offset: int, data: bytes) -> None:
            self._last_output[attempt.token] = data[-4000:]  # The runtime's complaint would be here.
            send(offset, data)

        attempt.handle.on_chunk = on_chunk


def _name(attempt: Attempt) -> str:
    return f"oncue-{attempt.lease.run_id}-{attempt.token % (1 << 64):x}"


def _limits(image: Image, policy: Policy) -> list[str]:
    options = []
    if image.network:
        if image.network != "none":  # Any other name, or an id, may stand for the host's.
            policy.require_host(f"the network {image.network}")
        options.append(f"--network={images.checked(read_network, image.network)}")
    if image.memory:
        size = images.checked(read_memory, image.memory)
        options += [f"--memory={size}", f"--memory-swap={size}"]
    if image.cpus:
        options.append(f"--cpus={images.checked(read_cpus, image.cpus) / 1000}")
    return options


def _write_variables(path: Path, variables: dict[str, str]) -> dict[str, str]:
    """Keeps values out of the argument list. Returns those that no line of the file can hold.

    They go through the environment of the runtime's own process, which runs outside the container. So a variable that
    could steer that process is refused.
    """
    lines, rest = [], {}
    for name, value in variables.items():
        line = f"{name}={value}".encode()
        if b"\n" not in line and b"\r" not in line and len(line) < _MAX_FILE_LINE:
            lines.append(line + b"\n")
        elif could_run_other_code(name) or _STEERS_THE_RUNTIME.match(name):
            raise JobError(f"the variable {name} cannot take a container a value so long, or of several lines")
        else:
            rest[name] = value
    path.touch(0o600)
    path.write_bytes(b"".join(lines))
    return rest
