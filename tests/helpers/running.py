import json
import subprocess
import sys

from click.testing import CliRunner

from incremental_info._cli import main

COMMAND = [sys.executable, "-m", "incremental_info"]


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def strict(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def readings(*arguments):
    result = run(*arguments, "--format", "json")
    assert result.exit_code == 0, result.output
    return [strict(line) for line in result.stdout.splitlines()]


def refusal(*arguments):
    """The one line that a mistake gets."""
    result = run(*arguments)
    assert isinstance(result.exception, SystemExit), repr(result.exception)
    assert result.exit_code != 0
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    return line


def start(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes | options)


def write_csv(path, header, rows, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in [header, *rows]))
    return path
