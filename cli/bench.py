"""dtamer bench"""

import json

import click

REPORT = """\
Learner {learner} on {task}, with a simulated trainer ({machine}, onnxruntime {onnxruntime}).
A step, with learning and logging: {step_mean_ms:.2f} ms on average, \
{step_p99_ms:.2f} ms at the 99th percentile, of the 50 ms that it has.
In real time: {steps_per_second:.1f} steps a second, on {cpu_percent:.1f}% of a core; \
jitter {jitter_p99_ms:.1f} ms at the 99th percentile."""
HOLDS = "This computer holds 20 steps a second. A camera's own work comes on top."
FAILS = (
    "This computer does not hold 20 steps a second: "
    "close other programs, and check its power supply and cooling."
)


@click.command("bench")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool) -> None:
    """Say whether this computer holds 20 steps a second."""
    from dtamer.runtime.activities.bench import bench

    if as_json:
        click.echo(json.dumps(bench()))
        return
    click.echo("Timing the loop, for 15 seconds at most.")
    figures = bench()
    click.echo(REPORT.format(**figures))
    click.echo(HOLDS if figures["holds"] else FAILS)
