"""`incremental-info watch`."""

import sys
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from incremental_info._cli import options
from incremental_info._cli.jobs import job_of, job_options, source_of
from incremental_info._cli.output import notice
from incremental_info._cli.serving import listening, serve, serving_options, stopping_on_signals
from incremental_info._cli.snapshots import print_event, print_result
from incremental_info._serving.app import make_app
from incremental_info._serving.report import write_report
from incremental_info._sources.files import naming
from incremental_info._watch.job import start

_EXIT_ON_CONCERN = 3


@click.command()
@click.argument("source")
@job_options
@click.option(
    "--report",
    type=options.output_path,
    metavar="OUT.html",
    help="Write the dashboard to an HTML file at the end.",
)
@click.option("--once", is_flag=True, help="Exit when the source has ended.")
@click.option(
    "--fail-on-concern",
    is_flag=True,
    help="With --once, exit with 3 if a concern is active at the end.",
)
@click.option("--name", help="The stream's name on the page and in Prometheus.")
@serving_options
@options.output_format
def watch(source: str, **flags: Any) -> None:
    """Serve a live verdict, scores, drift and alarms, as a page and for Prometheus.

    SOURCE is a file as for score, - for standard input, or kafka://host:port/topic.
    """
    inputs = source, flags["reference"], flags["kafka_config"]
    options.refuse_overwriting(inputs, {"--state": flags["state"], "--report": flags["report"]})
    job, once = job_of(source_of(source, flags), flags), flags["once"]
    if once and not job.source.ends:
        raise click.UsageError("--once needs a source that ends, which --follow and Kafka do not")
    if flags["fail_on_concern"] and not once:
        raise click.UsageError("--fail-on-concern needs --once")
    if once and click.get_current_context().get_parameter_source("port") is ParameterSource.DEFAULT:
        flags["port"] = 0  # A batch job must not fail because a live monitor has the usual port.
    with start(job, notice) as runner:
        stream, states = runner.stream, []
        stream.listen(partial(print_event, has_times=bool(flags["time"]), zone=job.settings.zone))

        def report() -> None:
            print_result(snapshot := stream.snapshot(), job.settings, flags["form"])
            states.append(snapshot["verdict"]["state"])
            if flags["report"]:
                write_report(stream, flags["report"])

        with (
            stopping_on_signals() as stop,
            serve(make_app(stream), listening(flags), flags),
            naming(source),
        ):
            runner.run(stop, report, once=once)
    if flags["fail_on_concern"] and "attention" in states:
        sys.exit(_EXIT_ON_CONCERN)
