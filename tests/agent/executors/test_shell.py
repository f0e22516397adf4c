import pytest

from oncue.client import DefinitionsError
from tests.support.waiting import program

TASKS = """
defaults: {shell: bash, params: {WORD: "it's $(x)"}}
tasks:
  bash: {run: 'a=(x "$WORD"); echo "${a[1]}"'}
  python:
    shell: python
    run: |
      import os
      print(os.environ["WORD"])
  listed: {shell: [bash, -eo, pipefail, -c], run: 'echo "$WORD"; false | true; echo never'}
  named: {run: "#!/usr/bin/env python3\\nimport os; print(os.environ['WORD'])"}
  untouched: {run: [printenv, WORD]}
"""


def test_shell_names_what_runs_the_text_and_a_default_skips_other_tasks(cluster):
    cluster.apply(TASKS)
    runs = {task: cluster.run(task) for task in ("bash", "python", "listed", "named", "untouched")}
    assert {cluster.client.output(run.id) for run in runs.values()} == {b"it's $(x)\n"}
    assert [task for task, run in runs.items() if not run.ok] == ["listed"]
    assert "shell: python" in cluster.cli("export", check=True).stdout
    for keys, fault in [
        ("run: date, shell: bash -e", r"not .bash -e.; for any other, give the words"),
        ("run: [date], shell: bash", "only with `run` as text"),
        ("script: a.sh, shell: bash", "only with `run` as text"),
    ]:
        with pytest.raises(DefinitionsError, match=fault):
            cluster.apply(f"tasks: {{wrong: {{{keys}}}}}")


def test_powershell_stops_at_an_error_and_gives_the_last_programs_exit_code(on_host):
    program("pwsh")
    keys = {"shell": "pwsh", "params": {"WORD": "it's $(x)"}}
    keys["env"] = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    texts = ['"é $env:WORD"', "Get-Item /nothing-such\n'went on'", "sh -c 'exit 3'"]
    runs = [on_host.client.run(on_host.task(text, **keys)) for text in texts]
    assert [on_host.wait(run).exit_code for run in runs] == [0, 1, 3]
    printed, stopped, _ = (on_host.client.output(run.id).decode() for run in runs)
    assert printed == "é it's $(x)\n" and "nothing-such" in stopped and "went on" not in stopped
