"""The user's names.csv, and matching the names of one list with those of another."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel

from fungiml.errors import InputError
from fungiml.taxa.index import NameIndex, ends_in_author, species_key
from fungiml.taxa.names import Name, parse_name
from fungiml.text import fold_spaces

if TYPE_CHECKING:
    from fungiml.taxa.taxonomy import Taxon


class Row(BaseModel, frozen=True):
    name: str
    accepted: str = ""
    common_name: str = ""


class Coverage(NamedTuple):
    covered: list[bool]  # for each species
    unknown: list[str]  # the checklist's names that cover none
    skipped: list[str]  # its names above genus, such as "Fungi"


class Synonyms(BaseModel, frozen=True):
    rows: tuple[Row, ...] = ()

    def parse(self, typed: str) -> Name:
        """The accepted name, with its common name."""
        key = _row_key(typed)
        if owner := self._by_common_name.get(key):
            return self.parse(owner)
        name, renamed = parse_name(typed), []
        while key not in renamed and (accepted := self._accepted(key, name)):
            renamed.append(key)
            name, key = parse_name(accepted), _row_key(accepted)
        if key in renamed[:-1]:
            raise InputError(f"the renames of {typed!r} go round in a circle; remove one")
        if key in renamed and name.rank == "undetermined":  # accepted as it stands
            name = replace(name, rank="informal")
        given = filter(None, map(self._common_names.get, [key, *renamed]))
        return replace(name, common_name=next(given, parse_name(typed).common_name))

    def key(self, typed: str) -> str:
        return self.parse(typed).key

    def mentions(self, typed: str) -> bool:
        return _row_key(typed) in self._mentioned

    def aliases(self, typed: str) -> list[str]:
        """The name, its accepted one, and all others that lead there."""
        accepted = self.parse(typed)
        others = [
            *self._aliases.get(accepted.key, ()),
            *self._aliases.get(species_key(accepted), ()),
        ]
        return list(dict.fromkeys([typed, accepted.text, *others]))

    def covered(self, checklist: Iterable[str], species: Sequence["str | Taxon"]) -> Coverage:
        """A species covers its varieties, and they it. So do a genus and its species, unless the
        checklist names species of that genus: regional lists give the genus as a heading.
        """
        names = {typed: self.parse(typed) for typed in checklist}
        headings = {name.genus for name in names.values() if name.rank == "species"}
        index, members = self._index(species), defaultdict(list)
        for position, each in enumerate(species):
            members[self.parse(_text(each)).genus].append(position)
        covered: set[int] = set()
        unknown: list[str] = []
        skipped: list[str] = []
        for typed, name in names.items():
            found = index.matches(name) | index.by_key[(name.genus or "").casefold()]
            if name.rank == "genus" and name.text == name.genus and name.genus not in headings:
                found.update(members[name.genus])
            covered |= found
            if not found:
                is_heading = name.rank == "higher" or name.text in headings
                (skipped if is_heading else unknown).append(typed)
        return Coverage([each in covered for each in range(len(species))], unknown, skipped)

    def finder(self, taxa: Sequence["Taxon"]) -> Callable[[str], "Taxon | None"]:
        """Gives the one of these classes that a name means."""
        index = self._index(taxa)

        def find(typed: str) -> "Taxon | None":
            name = self.parse(typed)
            alike = index.by_species[name.key]
            with_author = {at for at in alike if ends_in_author(taxa[at].species)}
            found = index.same(name) or index.cut_short(name) or with_author
            return taxa[min(found)] if found else None

        return find

    def _index(self, species: Sequence["str | Taxon"]) -> NameIndex:
        index = NameIndex()
        for position, each in enumerate(species):
            stored = None if isinstance(each, str) else each.common_name
            name = self.parse(_text(each))
            index.add(position, name, stored or name.common_name)
        return index

    def _accepted(self, key: str, name: Name) -> str | None:
        """A variety or group follows its species to another species' name."""
        if key in self._renames or not name.binomial or not name.text.startswith(name.binomial):
            return self._renames.get(key)
        species = parse_name(self._renames.get(species_key(name), ""))
        if species.text != species.binomial:
            return None
        return species.text + name.text.removeprefix(name.binomial)

    @cached_property
    def _renames(self) -> dict[str, str]:
        renames: dict[str, str] = {}
        for row in self.rows:
            if row.accepted:
                first = renames.setdefault(_row_key(row.name), row.accepted)
                if _row_key(first) != _row_key(row.accepted):
                    raise InputError(
                        f"{row.name!r} is accepted as {first!r} and as {row.accepted!r}; keep one"
                    )
        return renames

    @cached_property
    def _common_names(self) -> dict[str, str]:
        """By the accepted name. A row for that name itself wins over the rows of its synonyms."""
        rows = sorted(self.rows, key=lambda row: not row.accepted)
        return {_row_key(r.accepted or r.name): r.common_name for r in rows if r.common_name}

    @cached_property
    def _by_common_name(self) -> dict[str, str]:
        """Common names that belong to one scientific name, and have no row of their own."""
        owners: dict[str, dict[str, str]] = defaultdict(dict)
        for row in self.rows:
            owner = row.accepted or row.name
            if parse_name(row.common_name).rank == "informal" and parse_name(owner).scientific:
                owners[_row_key(row.common_name)][_row_key(owner)] = owner
        return {
            key: next(iter(names.values()))
            for key, names in owners.items()
            if len(names) == 1 and key not in self._mentioned
        }

    @cached_property
    def _mentioned(self) -> set[str]:
        return {_row_key(name) for row in self.rows for name in (row.name, row.accepted) if name}

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        aliases = defaultdict(list)
        for row in self.rows:
            aliases[self.key(row.name)].append(row.name)
        return dict(aliases)


NO_SYNONYMS = Synonyms()


def _row_key(typed: str) -> str:
    """A genus is taken as typed, as its "author" may be what tells two folders apart."""
    name = parse_name(typed)
    return fold_spaces(typed.replace("_", " ")).casefold() if name.rank == "genus" else name.key


def _text(species: "str | Taxon") -> str:
    return species if isinstance(species, str) else species.species
