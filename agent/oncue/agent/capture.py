"""The variables of a function's run. `oncue.app.current_run` has these and more."""

from oncue.app.context import Scope


def variables() -> dict[str, str]:
    """Inside a `call`: the variables that a process of this run would be given, the task's `env` among them."""
    run = Scope.find()
    if run is None:
        raise RuntimeError("variables() works only inside a function that oncue has called")
    return dict(run.variables)
