"""Answers as a table with one row per candidate, written a block at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from fungiml.data.tables import as_text
from fungiml.inference.answers import Answer, Candidate, field_types
from fungiml.streams import batched

BLOCK_ANSWERS = 1000
TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
# Programs may read these columns by position, so any new field of an answer follows them.
LEADING = (
    *("observation_id", "rank", "species", "label", "probability", "error", "listed_as_poisonous"),
    *("in_shortlist", "shortlist_length", "poison_warning", "novelty", "likely_group"),
    *("likely_group_rank", "likely_group_probability", "notes", "model", "notice"),
)


def columns_of(record: type, **made: type) -> pa.Schema:
    """The record's plain fields, and the columns that are made from its others."""
    kinds = {name: kind for name, kind, _ in field_types(record) if kind in TYPES} | made
    return pa.schema({name: TYPES[kind] for name, kind in kinds.items()})


OF_CANDIDATE = columns_of(Candidate, rank=int, in_shortlist=bool)
OF_ANSWER = columns_of(
    Answer,
    shortlist_length=int,
    likely_group=str,
    likely_group_rank=str,
    likely_group_probability=float,
    notes=str,
)
COLUMNS = list(dict.fromkeys([*LEADING, *OF_CANDIDATE.names, *OF_ANSWER.names]))


def write_parquet_answers(answers: Iterable[dict[str, Any]], path: Path) -> None:
    with path.open("wb") as file, pq.ParquetWriter(file, table_of([]).schema) as writer:
        for table in tables(answers):
            writer.write_table(table)


def write_csv_answers(answers: Iterable[dict[str, Any]], path: Path) -> None:
    with path.open("wb") as file:
        file.write(f"{','.join(COLUMNS)}\n".encode("utf-8-sig"))  # the mark is for Excel
        for table in tables(answers):
            cells = pa.table([for_spreadsheets(column) for column in table.columns], COLUMNS)
            pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False))


WRITERS = {".csv": write_csv_answers, ".parquet": write_parquet_answers}


def for_spreadsheets(column: pa.ChunkedArray) -> pa.Array:
    if column.type == pa.bool_():
        return pc.if_else(column, "True", "False")
    if column.type != pa.string():
        return column
    coded = column.combine_chunks().dictionary_encode()
    texts = [as_text(text) for text in coded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(coded.indices)


def tables(answers: Iterable[dict[str, Any]]) -> Iterator[pa.Table]:
    return map(table_of, batched(answers, BLOCK_ANSWERS))


def table_of(answers: list[dict[str, Any]]) -> pa.Table:
    """From answers' JSON form. One with no candidates still gets a row, for its error."""
    candidates, owners = [], []
    for position, answer in enumerate(answers):
        shortlist = set(answer["shortlist"][: len(answer["candidates"])])  # both are best first
        rows = [
            {**candidate, "rank": rank, "in_shortlist": candidate["species"] in shortlist}
            for rank, candidate in enumerate(answer["candidates"], 1)
        ] or [{}]
        candidates += rows
        owners += [position] * len(rows)
    own = pa.array(candidates, pa.struct(OF_CANDIDATE))
    shared = pa.array(map(flattened, answers), pa.struct(OF_ANSWER)).take(pa.array(owners, "int64"))
    names = OF_CANDIDATE.names + OF_ANSWER.names
    return pa.table(own.flatten() + shared.flatten(), names).select(COLUMNS)


def flattened(answer: dict[str, Any]) -> dict[str, Any]:
    group = answer["likely_group"] or {}
    return answer | {
        "shortlist_length": len(answer["shortlist"]) or None,
        "likely_group": group.get("name"),
        "likely_group_rank": group.get("rank"),
        "likely_group_probability": group.get("probability"),
        "notes": " | ".join(answer["notes"]) or None,
    }
