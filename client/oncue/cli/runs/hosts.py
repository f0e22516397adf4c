"""How a run on every agent went, host by host."""

from oncue.cli.output import print_table
from oncue.cli.runs.summaries import took
from oncue.client import Client, Run


def print_hosts(client: Client, run: Run) -> None:
    """On standard error, since standard output holds that of the job."""
    parts = sorted(client.runs(parts_of=run.id, limit=None), key=lambda part: (part.item, part.id))
    rows = ((part.item, part.status, part.exit_code, took(part), part.id, part.reason) for part in parts)
    print_table("HOST STATUS EXIT TOOK RUN REASON", rows, empty="It has no parts yet.", err=True)
