"""The pictures and other files that a study's texts name. Only these are ever served."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from dtamer.runtime.errors import InputError, texts_in
from dtamer.runtime.study import markdown
from dtamer.runtime.study.participants import results_folder
from dtamer.runtime.study.schema import StudyFile


def attachments(file: StudyFile, path: Path) -> dict[str, Path]:
    """By the names under which a browser asks for them."""
    keys = {"consent", "instructions", "debrief", "conditions", "questionnaires"}
    texts, found = texts_in(file.model_dump(include=keys)), {}
    for address, is_picture in (each for text in texts for each in markdown.addresses(text)):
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
