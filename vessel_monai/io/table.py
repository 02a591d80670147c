"""Tables as spreadsheets and editors save them."""

import csv
import io
import os
import re
from collections.abc import Collection
from pathlib import Path

from vessel_monai.errors import UsageError

MAX_TABLE_BYTES = 64 * 2**20
DELIMITERS = ",;\t|"


def read_table(path: str | os.PathLike[str], key_columns: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line number, as {column: text} less the empty cells.

    The header is the first row that names one of `key_columns`, so titles may stand above it, and it settles the
    delimiter. Column names come in lower case with underscores: "Eye side" gives eye_side.
    """
    try:
        if os.path.getsize(path) > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20} MB for a table")
        text = Path(path).read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        readings = [_rows(text, delimiter, key_columns, least=2) for delimiter in DELIMITERS]
        if not any(readings):
            readings = [_rows(text, ",", key_columns, least=1)]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV table: {error}") from None
    rows = max(readings, key=lambda rows: len(rows[0][1]) if rows else 0)
    if not rows:
        raise UsageError(f"{path} has no header with a column called {' or '.join(list(key_columns)[:3])}")
    header = [column_name(cell) for cell in rows[0][1]]
    if repeated := next((column for column in header if column and header.count(column) > 1), None):
        raise UsageError(f"{path} has two columns called {repeated}")
    width = max(index for index, column in enumerate(header, 1) if column)
    table = []
    for line, cells in rows[1:]:
        if any(cells[width:]):
            raise UsageError(f"{path}, line {line}: more cells than the header has; quote values that hold a comma")
        if any(cells) and not cells[0].startswith("# ") and [column_name(cell) for cell in cells] != header:
            table.append((line, {column: cell for column, cell in zip(header, cells, strict=False) if column and cell}))
    return table


def column_name(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold().replace("μ", "u")).strip("_")


def _rows(text: str, delimiter: str, key_columns: Collection[str], least: int) -> list[tuple[int, list[str]]]:
    """The rows from the header on, or none if this delimiter reveals no header of at least `least` columns."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    for cells in reader:
        if rows or (sum(map(bool, cells)) >= least and any(column_name(cell) in key_columns for cell in cells)):
            rows.append((reader.line_num, [cell.strip() for cell in cells]))
    return rows
