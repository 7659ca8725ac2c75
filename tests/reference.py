"""Writes docs/reference.md from the source: python -m tests.reference > docs/reference.md"""

import ast
import inspect
import re
from itertools import groupby

import click

from incremental_info._cli import main
from tests.test_public_surface import PACKAGE, own_members, public_objects, signature

INTRODUCTION = """\
# Reference

Every public name and flag. `help()` on a name adds its example. This page is generated from the
source, by `python -m tests.reference > docs/reference.md`.
"""


def summary(docstring):
    return " ".join((docstring or "").partition(">>>")[0].split())


def called(name, function):
    text = re.sub(r"^\((self|cls)(, )?", "(", signature(function))
    return name + text.replace("2.718281828459045", "math.e")


def cell(text):
    return text.replace("|", "\\|")


def members_of(kind):
    for name in own_members(kind):
        member = getattr(kind, name)
        docstring = inspect.getdoc(member) if member is not None else "The setting of that name."
        shown = called(name, member) if callable(member) else name
        yield f"| `{shown}` | {cell(summary(docstring))} |"


def entry(name, thing, listed):
    """A member that an earlier class of the module has in the same form is only named."""
    is_class = inspect.isclass(thing)
    yield f"### {name}\n"
    yield f"`{called(name, thing.__init__ if is_class else thing)}`\n"
    yield summary(thing.__doc__) + "\n"
    rows = list(members_of(thing)) if is_class else []
    if new := [row for row in rows if row not in listed]:
        yield "\n".join(["| Member | What it does |", "|---|---|", *new, ""])
    if repeated := [re.match(r"\| `(\w+)", row)[1] for row in rows if row in listed]:
        yield f"As above: `{'`, `'.join(repeated)}`.\n"
    listed.update(rows)


def spark_functions():
    """Read without importing, as that needs PySpark."""
    yield "## incremental_info.spark\n"
    for node in ast.parse((PACKAGE / "spark.py").read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            for argument in (*node.args.args, *node.args.kwonlyargs):
                argument.annotation = None
            yield f"### spark.{node.name}\n\n`spark.{node.name}({ast.unparse(node.args)})`\n"
            yield summary(ast.get_docstring(node)) + "\n"


def commands():
    yield "## Commands\n"
    for name in main.list_commands(None):
        command = main.get_command(None, name)
        context = click.Context(command)
        yield f"### {name}\n"
        yield f"`incremental-info {name} {' '.join(command.collect_usage_pieces(context))}`\n"
        yield summary(command.help) + "\n"
        records = (
            x.get_help_record(context) for x in command.params if isinstance(x, click.Option)
        )
        rows = (f"| `{cell(flag)}` | {cell(' '.join(text.split()))} |" for flag, text in records)
        yield "\n".join(["| Option | What it does |", "|---|---|", *rows, ""])


def page():
    parts = [INTRODUCTION]
    for module, objects in groupby(public_objects(), lambda each: each[0].rpartition(".")[0]):
        parts.append(f"## {'.'.join(filter(None, ['incremental_info', module]))}\n")
        listed = set()
        for name, thing in objects:
            parts += entry(name, thing, listed)
    return "\n".join([*parts, *spark_functions(), *commands()])


if __name__ == "__main__":
    print(page(), end="")
