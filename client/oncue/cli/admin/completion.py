"""The command that sets up shell completion."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from oncue.cli.command import command

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command(
    "completion",
    "oncue completion bash > ~/.local/share/bash-completion/completions/oncue",
    'eval "$(oncue completion zsh)"',
    "oncue completion fish > ~/.config/fish/completions/oncue.fish",
)
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
def completion(shell: str) -> None:
    """Print a shell's completion script. It completes commands, options, tasks and queues."""
    root = click.get_current_context().find_root().command
    click.echo(_SHELLS[shell](root, {}, "oncue", "_ONCUE_COMPLETE").source())
