"""dtamer bench"""

import json

import click

from dtamer.cli.options import json_option
from dtamer.cli.output import say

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
@json_option
def command(as_json: bool) -> None:
    """Say whether this computer holds 20 steps a second."""
    from dtamer.runtime.activities.bench import bench

    if as_json:
        say(json.dumps(bench()))
        return
    say("Timing the loop, for 15 seconds at most.")
    figures = bench()
    say(REPORT.format(**figures))
    say(HOLDS if figures["holds"] else FAILS)
