"""The lines that say how a task was opened."""

from dtamer.runtime.tasks.interface import Task


def observing(task: Task, choice: bool = True) -> str:
    """What the agent is given and, if there is a `choice`, the flag for the other."""
    seen = task.spec.observation
    picture = {"rendering": "the rendering", "observation": "the task's own"}
    image = f"the picture ({picture.get(str(task.options.picture), 'the camera')})"
    state = f"the state vector ({len(seen.sensors)} number{'s' * (len(seen.sensors) != 1)})"
    taken = {"image": image, "state": state, "both": f"{image} and {state}"}[seen.kind]
    others = [*task.offers, *["both"] * (len(task.offers) > 1 and task.has_vector)]
    flags = " or ".join(other for other in others if other != seen.kind and choice)
    return f"Observing {taken}{f'; --observe {flags} changes that' * bool(flags)}."


def introduction(task: Task, choice: bool = True) -> str:
    actions, pace = task.spec.actions, task.spec.pace
    listed = actions.names
    if actions.continuous:
        bounds = zip(listed, actions.describe()["bounds"], strict=True)
        listed = [f"{name} ({low:g} to {high:g})" for name, (low, high) in bounds]
    idle = "none" if actions.idle is None else actions.label(actions.idle)
    steps = f" of {pace.repeat} steps each" * (pace.repeat > 1)
    acting = (
        f"Actions: {', '.join(listed)}; idle: {idle}; decisions a second: {pace.rate:g}{steps}."
    )
    lines = observing(task, choice), acting, *task.notes
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)
