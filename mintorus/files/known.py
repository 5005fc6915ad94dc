"""A known function from a file: a saved model, Fourier coefficients, or values on a grid."""

from pathlib import Path
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.formats import read_table
from mintorus.files.model import load
from mintorus.files.points import input_columns, read_points
from mintorus.files.table import Table
from mintorus.runtime.disk import FilePath
from mintorus.torus.domain import Domain
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples


def read_known(path: FilePath, domain: Domain) -> Any:
    """The setting `known`, from a .json model file or from a table.

    A table with the columns cosine and sine has one more for each input's frequency. Any other has
    a column for each input and one of values.
    """
    if Path(path).suffix.lower() == ".json":
        return load(path)
    table = read_table(path)
    if table.matches("cosine") or table.matches("sine"):
        return _coefficients(table, domain)
    if len(numeric := _others(table, [])) != domain.q + 1:
        raise _wrong_columns(table, domain)
    named = any(table.matches(name) for name in domain.names)
    inputs = input_columns(table, domain, None) if named else numeric[: domain.q]
    (value,) = _others(table, inputs)
    x, y = read_points(table, inputs, domain, None), table.numbers(value)
    return Samples(x, y, rows=table.rows, source=table.source, domain=domain)


def _coefficients(table: Table, domain: Domain) -> TrigPolynomial:
    cosine, sine = table.find("cosine"), table.find("sine")
    if len(frequencies := _others(table, [cosine, sine])) != domain.q:
        raise _wrong_columns(table, domain)
    record = {
        "frequencies": np.column_stack([table.numbers(column) for column in frequencies]),
        "cosine": table.numbers(cosine),
        "sine": table.numbers(sine),
    }
    try:
        return TrigPolynomial.from_dict(domain, record)
    except InputError as error:
        raise type(error)(f"{table.source}: {error}") from error


def _others(table: Table, taken: list[int]) -> list[int]:
    """The other columns, but for remarks and standard errors."""
    free = [
        j for j, name in enumerate(table.header) if j not in taken and not name.endswith("_error")
    ]
    return list(filter(table.holds_numbers, free))


def _wrong_columns(table: Table, domain: Domain) -> InputError:
    return InputError(
        f"{table.source} has the columns {table.describe_columns()}. A known function needs "
        f"{domain.q} for the inputs and one of values, or {domain.q} of frequencies, then cosine "
        "and sine."
    )
