"""Scores that others measured. The report marks each as quoted."""

from typing import NamedTuple


class Quoted(NamedTuple):
    name: str
    score: float
    source: str


EXPERT = "Human expert"

PUBLISHED = {
    "ALE/Bowling-v5": (
        Quoted(EXPERT, 160.7, "the standard Atari score of DeepMind's professional tester"),
        Quoted("DQfD", 97.0, "Hester et al. 2017"),
    ),
}
