"""All that the agent does differently on different operating systems. Each system has the same three modules."""

import sys

if sys.platform == "win32":
    from oncue.agent.process.system import windows as _host
    from oncue.agent.process.system import windows_spawn as _spawn
    from oncue.agent.process.system import windows_trees as _trees
else:
    from oncue.agent.process.system import posix as _host
    from oncue.agent.process.system import posix_spawn as _spawn
    from oncue.agent.process.system import posix_trees as _trees

DETACHED = _host.DETACHED
allow_descriptors = _host.allow_descriptors
find_account = _host.find_account
handle_signals = _host.handle_signals
new_event_loop = _host.new_event_loop
open_plain_file = _host.open_plain_file
restart_in_place = _host.restart_in_place
try_lock = _host.try_lock
unlock = _host.unlock

Pipe = _spawn.Pipe
Process = _spawn.Process
Spawner = _spawn.Spawner
describe_exit = _spawn.describe_exit

Tree = _trees.Tree
marks_in_use = _trees.marks_in_use
survey = _trees.survey
