"""A real robot as a task: its camera, and what keeps it from running away."""

from dtamer.runtime.tasks.robot.task import RobotTask

__all__ = ["RobotTask"]
