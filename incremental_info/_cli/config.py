"""Reads a file of streams into jobs, through the options and the checks of `watch`."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from incremental_info._cli import options
from incremental_info._cli.jobs import job_of, job_options, source_of
from incremental_info._reports.text import in_words
from incremental_info._serving.webhook import checked_url
from incremental_info._sources.http import PostedRows
from incremental_info._watch.job import Job

_COMMAND = click.command("stream", add_help_option=False)(job_options(lambda **flags: None))
_OPTIONS = {each.opts[0][2:].replace("-", "_"): each for each in _COMMAND.params}
_PATHS, _SECRETS = ("reference", "state", "kafka_config"), ("webhook", "kafka_option")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FLAG = re.compile(r"(?<![\w-])--([a-z-]+)")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def _unknown(key: str, valid: Iterable[str]) -> ValueError:
    (nearest,) = difflib.get_close_matches(key.lower().replace("-", "_"), list(valid), 1, 0)
    return ValueError(f"there is no key {key!r}; the nearest is {nearest!r}")


def _text(key: str, value: object, folder: Path) -> str:
    if isinstance(value, bool | dict):
        raise ValueError(f"{key} takes text or a number")
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if key in _SECRETS:
        if unset := [name for name in _VARIABLE.findall(text) if name not in os.environ]:
            raise ValueError(f"{key} needs {in_words(unset)} to be set in the environment")
        return _VARIABLE.sub(lambda name: os.environ[name[1]], text)
    return str(folder / text) if key in _PATHS else text


def _arguments(key: str, value: object, folder: Path) -> list[str]:
    if (option := _OPTIONS.get(key)) is None:
        raise _unknown(key, [*_OPTIONS, "source"])
    if getattr(option, "is_flag", False):
        if not isinstance(value, bool):
            raise ValueError(f"{key} is true or false")
        return option.opts[:1] * value
    if len(values := value if isinstance(value, list) else [value]) > 1 and not option.multiple:
        raise ValueError(f"{key} takes one value")
    return [f"{option.opts[0]}={_text(key, each, folder)}" for each in values]


def _job(name: str, keys: object, folder: Path) -> tuple[Job, list[str]]:
    """Also gives the files that it reads."""
    if not (_NAME.fullmatch(name) and isinstance(keys, dict)):
        raise ValueError(
            "a stream is a table such as [streams.shop], named in letters, digits, _, . and -"
        )
    arguments = [x for key in keys if key != "source" for x in _arguments(key, keys[key], folder)]
    flags: dict[str, Any] = _COMMAND.make_context(name, arguments).params | {"name": name}
    if not isinstance(address := keys.get("source"), str) or address == "-":
        raise ValueError('source must be "http", a file or kafka://host:port/topic')
    if flags["webhook"]:
        checked_url(flags["webhook"])
    inputs = [str(flags[key]) for key in ("reference", "kafka_config") if flags[key]]
    if address != "http":
        address = address if address.startswith("kafka://") else str(folder / address)
        return job_of(source_of(address, flags), flags), [*inputs, address]
    if not flags["state"]:
        raise ValueError('source = "http" needs a state, where its rows are kept')
    return job_of(PostedRows(name, flags["state"]), flags), inputs


def in_keys(message: str) -> str:
    """Messages name the options of `watch`, which the file spells as keys."""

    def key_of(flag: re.Match[str]) -> str:
        return key if (key := flag[1].replace("-", "_")) in _OPTIONS else flag[0]

    return _FLAG.sub(key_of, message)


class Configuration(NamedTuple):
    jobs: dict[str, Job]
    # Each stream's table, which shows a reload whether it has changed.
    tables: dict[str, Any]


def read_configuration(path: Path) -> Configuration:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        if key := next((each for each in tables if each != "streams"), None):
            raise _unknown(key, ["streams"])
        if not (isinstance(streams := tables.get("streams"), dict) and streams):
            raise ValueError("it has no stream: begin one with a line such as [streams.shop]")
    except ValueError as error:
        raise click.ClickException(f"{path}: {error}") from None
    jobs, inputs = {}, [str(path)]
    for name, keys in streams.items():
        try:
            job, own = _job(name, keys, path.parent)
            jobs[name] = replace(job, wording=in_keys)
            inputs += own
        except (click.ClickException, ValueError, TypeError, OSError) as error:
            message = (
                error.format_message() if isinstance(error, click.ClickException) else str(error)
            )
            raise click.ClickException(
                f"{path}: in the stream {name!r}: {in_keys(message)}"
            ) from None
    outputs = {f"the state of {name!r}": job.state for name, job in jobs.items()}
    outputs |= {
        f"the inbox of {x!r}": y.source.path
        for x, y in jobs.items()
        if isinstance(y.source, PostedRows)
    }
    options.refuse_overwriting(inputs, outputs)
    return Configuration(jobs, streams)
