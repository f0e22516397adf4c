import json
import logging
import os
import sys

from oncue.agent.executors.python.worker import LIST, SHARED
from oncue.agent.executors.python.worker.functions import Functions, format_traceback
from oncue.agent.process.worker_link import WorkerLink


def main(mode: str, *modules: str) -> None:
    # The agent's package turns this off for its own sake, but a job that enqueues and then forks needs it.
    os.environ.pop("GRPC_ENABLE_FORK_SUPPORT", None)
    answer = os.dup(1) if mode == LIST else -1
    link = WorkerLink()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if mode == SHARED:
        from oncue.agent.executors.python.worker.shared import route_output, serve

        route_output()  # Before the modules make logging handlers, which keep the stream that they find.
    else:
        from oncue.agent.executors.python.worker.single import serve
    sys.path.insert(0, os.getcwd())
    try:
        functions = Functions(modules)
    except BaseException as error:
        sys.stderr.write(format_traceback(error))
        os._exit(1)
    if mode == LIST:
        with open(answer, "w") as file:
            json.dump(functions.list_async(), file)
        os._exit(0)  # A thread that a module started must not hold up the agent's start.
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")  # Unless a module has.
    serve(link, functions)


if __name__ == "__main__":  # multiprocessing imports this module again in the processes that it spawns.
    main(*sys.argv[1:])
