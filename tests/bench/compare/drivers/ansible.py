"""One ad hoc command of Ansible, over local connections, so that it pays nothing for SSH.

`--module raw` is its fastest way, since it starts no Python on the host.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

from tests.bench.compare.driver import main
from tests.bench.compare.peer import Peer


class Ansible(Peer):
    settings: ClassVar = {"module": "command", "forks": 5}

    def fleet(self, n):
        inventory = self.dir / "hosts"
        inventory.write_text(f"host[1:{n}] ansible_connection=local ansible_python_interpreter={sys.executable}\n")
        command = [Path(sys.executable).with_name("ansible"), "all", "-i", inventory, "-f", str(self.args.forks)]
        command += ["-m", self.args.module, "-a", "echo hello"]
        env = os.environ | {"HOME": str(self.dir), "ANSIBLE_REMOTE_TMP": str(self.dir), "LC_ALL": "C.UTF-8"}
        return lambda: subprocess.check_output(command, env=env, stdin=subprocess.DEVNULL, text=True).count("\nhello")


if __name__ == "__main__":
    main(Ansible)
