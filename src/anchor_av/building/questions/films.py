"""The videos that a command names, each with a name of its own."""

from collections.abc import Iterable
from pathlib import Path

from anchor_av.building.questions.records import Film
from anchor_av.building.workshop import RejectedError
from anchor_av.core.errors import SetupError
from anchor_av.formats.videos import videos_at
from anchor_av.media.probe import content_digest


def list_films(videos: Iterable[str | Path]) -> list[Film]:
    """Files as they are given, and a folder's videos in order of name, at any depth."""
    paths = dict.fromkeys(path.absolute() for given in videos for path in videos_at(Path(given)))
    if not paths:
        raise SetupError("Name at least one video, or a folder of them.")
    films: dict[str, Film] = {}
    for path in paths:
        name, number = path.stem.strip(), 1
        while not name or name in films:
            number += 1
            name = f"{path.stem.strip()}-{number}"
        films[name] = Film(id=name, media=str(path))
    return list(films.values())


class Copies:
    """Refuses a file with the bytes of an earlier one, which would pass for another film."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, film: Film) -> Film:
        if (first := self._first.setdefault(content_digest(film.media), film.id)) != film.id:
            raise RejectedError(f"It is a copy of another video: {first}.")
        return film
