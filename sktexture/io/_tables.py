"""Writing CSV files that are safe to open in a spreadsheet."""

from numbers import Number
from typing import Any

from .._utils import import_optional
from ._atomic import StrPath, write_atomically

# A spreadsheet evaluates a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def _escape_formula(value: Any) -> Any:
    is_formula = not isinstance(value, Number) and str(value).startswith(_FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value


def write_table(path: StrPath, frame: Any, *, overwrite: bool = False) -> None:
    """Write a DataFrame as a CSV file in which no text is interpreted as a formula.

    A cell, index entry or header that begins with ``=``, ``+``, ``-``, ``@``, a tab or a carriage
    return is prefixed with an apostrophe. Numbers are unchanged. The encoding is UTF-8, with a byte
    order mark for Excel unless the text is ASCII.

    Parameters
    ----------
    path : str or path-like
        The output file. It appears only when it is complete.
    frame : pandas.DataFrame or Series
        Its index is written, unless it is an unnamed default index.
    overwrite : bool, default=False
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "scores.csv")
    ...     write_table(path, pd.DataFrame({"file": ["=1+1.png"], "score": [-0.5]}))
    ...     path.read_text().split()
    ['file,score', "'=1+1.png,-0.5"]
    """
    pd = import_optional("pandas", "tables")
    table = pd.DataFrame(frame).copy()
    has_index = table.index.names != [None] or not table.index.equals(pd.RangeIndex(len(table)))
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufc":
            cells = [_escape_formula(value) for value in table.iloc[:, index]]
            table.isetitem(index, pd.array(cells, object))
    table = table.rename(index=_escape_formula, columns=_escape_formula)
    table = table.rename_axis(index=_escape_formula, columns=_escape_formula)
    text = table.to_csv(index=has_index, lineterminator="\r\n")
    with write_atomically(path, overwrite=overwrite) as temporary:
        # A cell may hold a file name with surrogate escapes, which UTF-8 cannot encode.
        temporary.write_bytes(
            text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
        )
