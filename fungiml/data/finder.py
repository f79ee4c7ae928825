"""The file that a table's cell means, when another system has changed or shortened its name."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fungiml.data.listing import is_file, is_litter, spelt, subfolders
from fungiml.data.photos import SUFFIXES
from fungiml.text import fold_spaces


class Finder:
    """Searches `folders` in order. A name that fits several files finds none."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list(dict.fromkeys(folders))
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find_all(self, filenames: Sequence[str]) -> list[Path]:
        """A file that isn't found keeps its name under the first folder, for the error to show."""
        found = {name: self._find(name) for name in set(filenames)}
        claims = defaultdict(set)
        for name, (path, _) in found.items():
            claims[path].add(_loose(name))
        # A missing a/1.jpg is not the 1.jpg that another row names.
        kept = {
            name: path for name, (path, whole) in found.items() if whole or len(claims[path]) == 1
        }
        return [kept.get(name) or self.folders[0] / name for name in filenames]

    def _find(self, filename: str) -> tuple[Path | None, bool]:
        """The file, and whether all of the name's folders led to it."""
        for folder in self.folders:
            if is_file(path := folder / filename):
                return path, True
        parts = [_loose(part) for part in filename.split("/") if part not in ("", ".")]
        for start in range(len(parts)):  # C:/Users/me/photos/1.jpg may be photos/1.jpg, or 1.jpg
            for folder in self.folders:
                if fits := self._below(folder, parts[start:]):
                    return (fits[0] if len(fits) == 1 else None), start == 0
        fits = self._in_subfolders.get(parts[0], []) if len(parts) == 1 else []
        return (fits[0] if len(fits) == 1 else None), False

    def _below(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        fits = [folder]
        for part in parts:
            fits = [path for parent in fits for path in self._listing(parent).get(part, [])]
        return list(filter(is_file, fits))

    @cached_property
    def _in_subfolders(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = defaultdict(list)
        with suppress(OSError):
            for folder in subfolders(self.folders[0]):
                for name, paths in self._listing(folder).items():
                    files[name] += filter(is_file, paths)
        return files

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """By loose name; a photo also by its name without the extension."""
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            with suppress(OSError):
                for path in folder.iterdir():
                    listing[_loose(path.name)].append(path)
                    if path.suffix.lower() in SUFFIXES and not is_litter(path.name):
                        listing[_loose(path.stem)].append(path)
        return self._listings[folder]


def _loose(name: str) -> str:
    return fold_spaces(spelt(name)).casefold()
