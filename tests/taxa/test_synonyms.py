import pytest

from fungiml.errors import InputError
from fungiml.taxa.synonyms import NO_SYNONYMS, Row, Synonyms
from fungiml.taxa.taxonomy import Taxon

NAMES = Synonyms(
    rows=(
        Row(name="Lepista nuda", accepted="Clitocybe nuda"),
        Row(name="Clitocybe nuda (Bull.) H.E. Bigelow", accepted="Collybia nuda"),
        Row(name="Collybia nuda", common_name="Wood blewit"),
        Row(name="Steinpilz", accepted="Boletus edulis", common_name="Cep"),
        Row(name="Amanita Fliegenpilz", accepted="Amanita muscaria"),
        Row(name="Mycena alba", accepted="Mycena alba sensu Lange"),
        Row(name="Russula cf. emetica", accepted="Russula cf. emetica"),
    )
)


def taxa(*names):
    return [Taxon(label=name, species=name) for name in names]


@pytest.mark.parametrize(
    ("typed", "text", "common_name"),
    [
        ("lepista_nuda (Bull.) Cooke", "Collybia nuda", "Wood blewit"),
        ("wood blewit", "Collybia nuda", "Wood blewit"),
        ("Lepista nuda var. pruinosa", "Collybia nuda var. pruinosa", None),
        ("STEINPILZ", "Boletus edulis", "Cep"),
        ("Boletus edulis", "Boletus edulis", "Cep"),
        ("Amanita Fliegenpilz", "Amanita muscaria", None),
        ("Amanita", "Amanita", None),
        ("Mycena alba", "Mycena alba sensu Lange", None),
        ("Lepista saeva", "Lepista saeva", None),
    ],
)
def test_renames_are_followed_to_their_end(typed, text, common_name):
    assert (NAMES.parse(typed).text, NAMES.parse(typed).common_name) == (text, common_name)


def test_a_doubtful_name_trains_once_it_is_accepted_as_it_stands():
    assert NAMES.parse("Russula cf. emetica").rank == "informal"


@pytest.mark.parametrize(
    ("pairs", "fault"),
    [
        ([("Mycena pura", "Mycena rosea"), ("Mycena rosea", "Mycena pura")], "circle"),
        ([("Mycena pura", "Mycena rosea"), ("Mycena pura Fr.", "Mycena alba")], "keep one"),
    ],
)
def test_rows_that_contradict_each_other_are_refused(pairs, fault):
    synonyms = Synonyms(rows=[Row(name=name, accepted=accepted) for name, accepted in pairs])
    with pytest.raises(InputError, match=fault):
        synonyms.parse("Mycena pura")


def test_a_checklist_covers_species_under_any_of_their_names():
    species = ["Collybia nuda", "Amanita citrina var. alba", "Boletus edulis", "Boletus aereus"]
    species += ["Russula vesca", "Mycena pura", "Amanita elongata peck"]
    checklist = ["Fungi", "Lepista nuda (Bull.) Cooke", "Amanita citrina", "Boletus", "Cep"]
    checklist += ["Russula", "Mycena rosea", "Amanita elongata Peck"]
    covered, unknown, skipped = NAMES.covered(checklist, species)
    assert covered == [True, True, True, False, True, False, True]
    assert (unknown, skipped) == (["Mycena rosea"], ["Fungi", "Boletus"])


def test_a_name_finds_its_own_class_and_no_relative():
    known = taxa("Amanita citrina var. alba", "Lepista nuda", "Chicken of", "Russula vesca singer")
    known += taxa("Helvella bicolor raddi", "Mycena pura alba")
    assert NAMES.finder(known)("Helvella bicolor") is known[4]
    assert NAMES.finder(known)("Amanita citrina") is NAMES.finder(known)("Mycena pura") is None
    assert NAMES.finder(known)("Amanita citrina alba") is known[0]
    assert NAMES.finder(known)("Collybia nuda") is known[1]
    assert NAMES.finder(known)("Chicken of the woods (Laetiporus sulphureus)") is known[2]
    assert NAMES.finder(known)("Russula vesca Fr.") is known[3]


@pytest.mark.parametrize(
    ("typed", "as_format_1_held_it"),
    [
        ("Fly agaric (Amanita muscaria)", "Fly agaric"),
        ("02_Amanita_virosa", "02 amanita virosa"),
        ("Gemeiner Steinpilz", "Gemeiner steinpilz"),
        ("Amanita bisporigera G.F. Atk.", "Amanita bisporigera f. atk"),
        ("Exobasidium japonicum Shirai", "Exobasidium japonicum shirai"),
        ("Amanita vaginata s.l.", "Amanita vaginata group"),
    ],
)
def test_an_old_models_labels_match_in_checklists_and_enrolments(typed, as_format_1_held_it):
    known = taxa("Amanita fulva", as_format_1_held_it)
    assert NO_SYNONYMS.covered([typed], known).covered == [False, True]
    assert NO_SYNONYMS.finder(known)(typed) is known[1]
