"""Programs written against a release keep working: the recorded API may only grow."""

import importlib
import inspect
import sys
from pathlib import Path

import pytest
import typer

from streameval.cli.app import app
from tests.support import require

RECORD = Path(__file__).with_name("public_api.txt")
MODULES = {
    "streameval": None,
    "streameval.testing": None,
    "streameval.integrations.river": "river",
    "streameval.integrations.torch": "torch",
    "streameval.integrations.lightning": "lightning",
    "streameval.integrations.sklearn": None,
    "streameval.integrations.spark": None,
    "streameval.integrations.transformers": "torch",
}


def signature(function):
    """Leave out annotations, and sort what is passed by name, since neither can break a call."""
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()
    ]
    parameters.sort(key=lambda p: (p.kind, p.name if p.kind is p.KEYWORD_ONLY else ""))
    return str(inspect.Signature(parameters))


def is_ours(member):
    function = getattr(member, "fget", None) or getattr(member, "func", member)  # of a property
    return str(getattr(function, "__module__", "")).startswith("streameval")


def describe(module):
    for name in sorted(module.__all__):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        is_error = inspect.isclass(value) and issubclass(value, BaseException)
        yield f"{path}: {value.__base__.__name__}" if is_error else path + signature(value)
        if inspect.isclass(value) and not is_error:
            shared = module.__dict__.get("Accumulator", value)
            for attribute, member in inspect.getmembers(value, is_ours):
                inherited = shared is not value and getattr(shared, attribute, None) is member
                if not attribute.startswith("_") and not inherited:
                    yield f"{path}.{attribute}" + (signature(member) if callable(member) else "")


def describe_command(command, path="$ streameval"):
    """List the arguments in order, and the flags sorted, each with its default."""
    for each in sorted(command.params, key=lambda p: p.opts if p.opts[0][0] == "-" else []):
        default = "required" if each.required else getattr(each.default, "value", each.default)
        yield f"{path} {'|'.join(each.opts)}: {default}"
    for name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield f"{path} {name}"
        yield from describe_command(subcommand, f"{path} {name}")


def test_the_commands_are_as_recorded():
    recorded = [line for line in RECORD.read_text("utf-8").splitlines() if line.startswith("$")]
    assert list(describe_command(typer.main.get_command(app))) == recorded


@pytest.mark.parametrize(("name", "needed"), MODULES.items())
def test_the_public_api_is_as_recorded(name, needed):
    if needed:
        require(needed)
    others = tuple(f"{other}." for other in MODULES if other.startswith(f"{name}."))
    lines = RECORD.read_text("utf-8").splitlines()
    recorded = [
        line for line in lines if line.startswith(f"{name}.") and not line.startswith(others)
    ]
    assert list(describe(importlib.import_module(name))) == recorded


# After an addition: python -m tests.test_public_api > tests/public_api.txt
if __name__ == "__main__":
    for name in MODULES:
        sys.stdout.writelines(f"{line}\n" for line in describe(importlib.import_module(name)))
    sys.stdout.writelines(f"{line}\n" for line in describe_command(typer.main.get_command(app)))
