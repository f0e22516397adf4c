"""Prints what scripts and programs can rely on in whichever release is importable, one promise to a line."""

import inspect

import click

from oncue import client, taskfile
from oncue.agent import capture
from oncue.cli.root import root


def of_command(command, path):
    yield path
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for place in range(len(arguments)):
        yield f"{path} takes argument {place + 1}"
    for option in command.params:
        for word in [*option.opts, *option.secondary_opts] if isinstance(option, click.Option) else ():
            yield f"{path} {word} {'alone' if option.is_flag else 'VALUE'}"
            yield from [f"{path} {word} may be repeated"] * option.multiple
            yield from [f"{path} {word} may be left out"] * (not option.required)
            yield from [f"{path} {word} is ${option.envvar}"] * bool(option.envvar)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from of_command(command.get_command(context, name), f"{path} {name}")


def of_function(function, path):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{path}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path}({parameter.name}) is argument {place}"
        if parameter.default is not parameter.empty:
            yield f"{path}({parameter.name}) may be left out"


def of_value(value, path):
    yield path
    if inspect.isfunction(value):
        yield from of_function(value, path)
    elif inspect.isclass(value):
        yield from (f"{path} is a {base.__name__}" for base in value.__mro__ if issubclass(base, Exception))
        for name, member in inspect.getmembers(value):
            if not name.startswith("_") or (name == "__init__" and path.endswith("Client")):
                yield from of_value(None if inspect.isclass(member) else member, f"{path}.{name}")


if __name__ == "__main__":
    print(*of_command(root, "oncue"), sep="\n")
    for module, names in {client: client.__all__, taskfile: ["read"], capture: ["variables"]}.items():
        for name in names:
            print(*of_value(getattr(module, name), f"{module.__name__}.{name}"), sep="\n")
