"""What each part of the page holds, and in which order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from dtamer.trainer.report import lettering
from dtamer.trainer.report.answers import Asked, read_answers
from dtamer.trainer.report.canvas import Canvas, Picture
from dtamer.trainer.report.figures import draw_figures, draw_ranking, numbered
from dtamer.trainer.report.questionnaires import summarise
from dtamer.trainer.report.records import Record
from dtamer.trainer.report.results import Results, in_order
from dtamer.trainer.report.standings import Standing, standings
from dtamer.trainer.report.studies import Study
from dtamer.trainer.report.table import Table
from dtamer.trainer.report.tables import make_tables, ranking_tables

DOTS = "A dot is a run. Below the dots is their mean, with its 95% t interval."


@dataclass(frozen=True)
class Section:
    title: str
    folder: str  # of its files, within the report's: empty, or ending in /
    blocks: list[Picture | Table]


@dataclass(frozen=True)
class TaskSection(Section):
    results: Results
    standings: list[Standing]


@dataclass(frozen=True)
class StudySection(Section):
    study: Study
    records: list[Record]
    questions: list[Asked]
    warnings: list[str]


def task_sections(records: Sequence[Record]) -> list[TaskSection]:
    sections = []
    for task, folder in _folders(in_order({record.task for record in records}), ""):
        results = Results([record for record in records if record.task == task])
        labels = [condition.label for condition in results.conditions]
        canvas = Canvas(lettering.families([*labels, *results.participants]))
        found = standings(results)
        rankings = [standing.ranking for standing in found if standing.ranking.contrasts]
        blocks: list[Picture | Table] = [*ranking_tables(rankings, "", "Among", "Runs")]
        for index, ranking in enumerate(rankings):
            title = "Each run's last score" + f": {ranking.title}" * (len(rankings) > 1)
            draw = partial(draw_ranking, ranking, "Last score", None)
            blocks.append(canvas.picture(numbered("ranking", index), title, DOTS, draw))
        blocks += [*draw_figures(results, canvas), *make_tables(results)]
        sections.append(TaskSection(task, folder, blocks, results, found))
    return sections


def study_sections(records: Sequence[Record]) -> list[StudySection]:
    studies = {record.study: record.source for record in records if record.source}
    sections = []
    for name, folder in _folders(in_order(studies), "study-"):
        own = [record for record in records if record.study == name]
        questions = read_answers(studies[name])
        blocks, warnings = summarise(questions)
        if questions and all(record.simulated for record in own):
            warnings.insert(0, "This is a rehearsal: its answers were drawn at random.")
        sections.append(StudySection(name, folder, blocks, studies[name], own, questions, warnings))
    return sections


def _folders(names: Sequence[str], prefix: str) -> Iterator[tuple[str, str]]:
    """If there are several, each has a subfolder."""
    for number, name in enumerate(names, 1):
        slug = "-".join([f"{prefix}{number}", *re.findall(r"[A-Za-z0-9]+", name)])[:60]
        yield name, f"{slug}/" if len(names) > 1 else ""
