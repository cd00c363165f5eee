"""The interface as plain data: callables, flags and config keys."""

import argparse
import inspect
import json
import runpy
from unittest import mock

import paranet_jax
from paranet_jax.cli.main import main

PRESETS = ("fast", "default", "thorough", "opus-mt", "opus-mt-romance")


def parameters(function):
    return [
        {"name": parameter.name, "kind": parameter.kind.name}
        | ({} if parameter.default is parameter.empty else {"default": repr(parameter.default)})
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]


def commands():
    """The options and positional arguments of each command."""
    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit) as parse:
        try:
            main(["--help"])
        except SystemExit:
            return dict(_commands("paranet", parse.call_args.args[0]))


def _commands(name, parser):
    flags, positionals = {}, []
    for action in parser._actions:
        choices = None if action.choices is None else list(action.choices)
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                yield from _commands(f"{name} {word}", subparser)
        elif action.option_strings:
            about = {"nargs": action.nargs, "choices": choices, "required": action.required}
            flags |= dict.fromkeys(action.option_strings, about)
        else:
            positionals.append(action.nargs)
    yield name, {"flags": flags, "positionals": positionals}


def flat(config):
    """Each dotted key with its value, as JSON holds it."""
    return json.loads(json.dumps(dict(_leaves(config.to_dict(), ""))))


def _leaves(group, prefix):
    for key, value in group.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def config_in(path):
    return flat(runpy.run_path(str(path))["get_config"]())


def public(name):
    """Such as "ParaNet.load"."""
    found = paranet_jax
    for part in name.split("."):
        found = getattr(found, part)
    return found
