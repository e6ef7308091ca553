"""The pictures and other files that a study's texts name. Only these are ever served."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from dtamer.runtime.errors import InputError
from dtamer.runtime.study import markdown
from dtamer.runtime.study.participants import results_folder
from dtamer.runtime.study.schema import StudyFile


def attachments(file: StudyFile, path: Path) -> dict[str, Path]:
    """By the names under which a browser asks for them."""
    texts, lines = [file.consent, file.instructions, file.debrief], list[str]()
    texts += [condition.instructions for condition in file.conditions.values()]
    for questionnaire in file.questionnaires.values():
        texts.append(questionnaire.text)
        for question in questionnaire.questions.values():
            lines += [question.text, *question.ends, *question.choices]
    named = [each for text in texts for each in markdown.addresses(text, inline=False)]
    named += [each for line in lines for each in markdown.addresses(line, inline=True)]
    found = {}
    for address, is_picture in named:
        parts = urlsplit(address)
        if is_picture and parts.scheme not in ("", "https", "data"):
            raise InputError(f"a page cannot show {address}: use https://, or a file's name")
        if parts.path and not (parts.scheme or parts.netloc):
            name = Path(unquote(parts.path))
            found[name.as_posix()] = _beside(path, name)
    return found


def _beside(study: Path, name: Path) -> Path:
    path = (study.parent / name).resolve()
    private = study, results_folder(study, False), results_folder(study, True)
    folded = Path(str(path).casefold())  # as macOS takes a name in any case of letters
    if any(folded.is_relative_to(str(each.resolve()).casefold()) for each in private):
        raise InputError(f"a text names {name}, which participants must not see: take that out")
    if name.anchor or ".." in name.parts or not path.is_file():
        raise InputError(
            f"a text names {name}, which is no file in the study's folder: "
            "put it there, or give an address that begins with https://"
        )
    return path
