import pytest

from oncue.client import DefinitionsError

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
  untouched: {run: [printenv, WORD]}
"""


def test_shell_names_what_runs_the_text_and_a_default_skips_other_tasks(cluster):
    cluster.apply(TASKS)
    runs = {task: cluster.run(task) for task in ("bash", "python", "listed", "untouched")}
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
