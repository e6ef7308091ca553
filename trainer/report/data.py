"""Many runs as one data set: tidy tables with a row for each run, step, press, game and answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from dtamer.runtime.learners.settings import spell
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.codebook import Column, Table, column, write_tables
from dtamer.runtime.storage.runlog.tables import run_tables
from dtamer.trainer.report.answers import Asked, condition_at
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.results import natural
from dtamer.trainer.report.studies import without_folders

WHOSE = "study", "participant", "condition", "order", "simulated"
SETTINGS = "task", "learner", "version", "settings", "delay", "encoder", "minutes"
ANSWERS = "questionnaire", "question", "kind", "answer", "skipped"
MAX_CELLS = 10**8  # in the steps of runs outside a study: some 600 MB, and minutes to write


def write_data(
    records: Sequence[Record],
    questions: Sequence[Asked],
    folder: Path,
    labels: Mapping[Record, str] = {},
) -> list[str]:
    """Return the files' names. `labels` are the conditions of runs outside a study."""
    records = sorted(records, key=lambda r: (natural(r.participant), r.order, natural(r.name)))
    sequences = {name: condition_at(0, each.conditions) for name, each in records[0].people}
    taught = [each for each in records if each.role == Role.TAUGHT]
    learners = sorted({name for each in taught for name in each.method.split(" then ")})
    several = len({each.encoder for each in taught} - {""}) > 1

    def each_run(doing: str) -> Iterator[tuple[Record, dict[str, Table]]]:
        for each in tqdm(records, doing, unit="run", leave=False, disable=None):
            mark = f" ({each.encoder})" * several  # so two encoders' features never share a column
            features = [x._replace(column=x.column + mark) for x in each.features]
            with Run(each.path) as run:
                own = run_tables(run, features, learners)
                own = {"games": own["games"]} if each.role == Role.BASELINE else own
                yield each, own | {"settings": _settings(each)}

    def rows(name: str) -> Iterator[Sequence[object]]:
        """Streamed, and empty in the columns that a run lacks."""
        for each, own in each_run(f"Writing {name}"):
            condition = each.condition or sequences.get(each.participant) or labels.get(each, "")
            whose = each.study, each.participant, without_folders(condition), each.order
            run = each.hide(each.path.resolve().name) if each.study else each.name
            table = own.get(name, Table([], []))
            keys = [x.column for x in table.columns]
            for row in table.rows:
                cells = dict(zip(keys, row, strict=True))
                yield *whose, each.simulated, run, *map(cells.get, columns[name])

    columns: dict[str, dict[str, Column]] = defaultdict(dict)
    for _, own in each_run("Reading"):
        for name, table in own.items():
            columns[name] |= {x.column: x for x in table.columns}
    first = [column("shared", key) for key in (*WHOSE, "run")]
    found = {name: Table([*first, *columns[name].values()], rows(name)) for name in columns}
    if records[0].study:
        found["answers"] = _answers(records, questions)
    elif len(columns["steps"]) * sum(each.steps for each in taught) > MAX_CELLS:
        del found["steps"]
    return [path.name for path in write_tables(folder, found)]


def _settings(run: Record) -> Table:
    """No ID is sought in a number, or participant 001 would spoil a step size of 0.001."""
    own = {k: run.hide(x) if isinstance(x, str) else x for k, x in sorted(run.settings.items())}
    encoder = run.encoder and f"{run.hide(run.encoder_name)} ({run.encoder})"
    version = run.version if run.role == Role.TAUGHT else ""
    task, settings = without_folders(run.hide(run.task)), without_folders(spell(own))
    row = task, run.hide(run.method), version, settings, run.delay, encoder, run.minutes
    return Table([column("settings", key) for key in SETTINGS], [row])


def _answers(records: Sequence[Record], questions: Sequence[Asked]) -> Table:
    study, simulated = records[0].study, all(record.simulated for record in records)
    answers = [
        (study, *whose, simulated, asked.questionnaire, asked.name, asked.kind, x, x is None)
        for asked in questions
        for *whose, x, _ in asked.replies
    ]
    answers.sort(key=lambda row: (natural(row[1]), row[3]))
    columns = [column("answers", key) for key in (*WHOSE, *ANSWERS)]
    return Table(columns, answers, [asked.entry() for asked in questions])
