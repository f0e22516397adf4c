"""The application of `oncue --job app`."""

from oncue.app import App
from tests.bench.compare.jobs import run_job

app = App()


@app.task
def job(kind: str, number: int) -> None:
    run_job(kind, number)
