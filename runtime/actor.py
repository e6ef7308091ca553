"""The name under which programs, such as those in examples/, import RandomActor."""

from dtamer.runtime.agent.actor import RandomActor

__all__ = ["RandomActor"]
