"""mintorus lookup"""

import math
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.options import (
    AsJson,
    Assumed,
    ModelFile,
    Number,
    OptionGroup,
    Output,
    Text,
    flag,
    option,
    typed,
)
from mintorus.cli.output import show, tell, write_csv
from mintorus.cli.section import SectionOptions, beyond_the_polynomial
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output, write_text

if TYPE_CHECKING:
    from mintorus.results.section import Section
    from mintorus.torus.calculus.lookup import LookupTable


@dataclass(frozen=True)
class TableSettings(OptionGroup):
    """The keywords of `TrigPolynomial.lookup_table`."""

    size: Annotated[Any, typed("N,..", "The number of nodes: one, or one for each input.")] = None
    tolerance: Annotated[Number, option("E", "Pick the size for this worst case.")] = None
    start: Annotated[Any, typed("X,..", "The first node, such as -180. Default: 0.")] = None
    dtype: Annotated[Text, option("TYPE", "float64 (default), float32, int16, uint8, ...")] = None
    interpolation: Annotated[Text, option("KIND", "linear (default) or nearest.")] = None
    fixed_point: Annotated[bool, flag("--fixed-point", "Write C with no floating point.")] = False
    phase_bits: Annotated[int | None, option("B", "The bits of its input. Default: 16.")] = None


def lookup(
    model: ModelFile,
    settings: TableSettings,
    part: SectionOptions,
    assumed: Assumed,
    name: Annotated[Text, option("NAME", "Write C, with this prefix. Default: table.")] = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Make a lookup table from a saved model, with its worst-case error.

    The table is CSV; or a C array with the function that reads it, if the output ends in .h or .c.
    The error includes the table's interpolation and rounding. With --noise and a bound on the
    function, such as --slope, the error against the true function is guaranteed too.

    \b
    Examples:
      mintorus lookup model.json --tolerance 0.001 -o table.csv
      mintorus lookup model2d.json --size 24 --start -180 -o cmap.csv
      mintorus lookup model.json --size 256 --fixed-point --name torque -o torque.h
      mintorus lookup model.json --size 256 --slope 0.3 --noise 0.01 -o table.csv
    """
    from mintorus.files.model import load

    check_output(output, model)
    wants_c = name is not None or settings.fixed_point
    in_c = output.suffix.lower() in (".h", ".c") if output else wants_c
    if name is not None and (not in_c or (as_json and not output)):
        raise InputError("`name` names a C array. Write one with `output=table.h`.")
    fit = load(model)
    section = part.of(fit)
    table = section.polynomial.lookup_table(**settings.keywords())
    record = {
        "size": list(table.entries.shape),
        **{key: getattr(table, key) for key in _FIGURES},
        "dtype": table.entries.dtype.name,
        "guaranteed_error": None,
    }
    if (certificate := assumed.certificate(fit)) is not None:
        # A bound that holds at every point holds for a slice and for a mean.
        total = math.fsum([table.worst_case, section.rounding, certificate.worst_case])
        if certificate.confidence:
            record["confidence"] = certificate.confidence
        record["probable_error" if certificate.confidence else "guaranteed_error"] = math.nextafter(
            total, math.inf
        )

    if as_json and not output:
        show("", record | {"axes": table.axes, "entries": table.entries}, as_json)
        return
    if not in_c:
        codes = [table.entries.ravel()] if table.entries.dtype.kind != "f" else []
        turning = fit.beside and fit.beside.turns is not None and fit.beside.turns.any()
        value = fit.samples.y_name + (", periodic part" if turning or fit.trend else "")
        header = [*table.domain.names, value, *["entry"] * len(codes)]
        write_csv(header, table.columns() + codes, output)
    elif output:
        write_text(output, _c_source(section, table, name))
    else:
        show(_c_source(section, table, name).rstrip())
    if output:
        show(_describe(record), record, as_json)
    else:
        tell(_describe(record))


def _c_source(section: "Section", table: "LookupTable", name: Text) -> str:
    """The file is handed on without the messages, so it says itself what it leaves out."""
    kept = {j: f"x{place}" for place, j in enumerate(section.kept)}
    names = [kept.get(j, f"(input {j + 1} of the model)") for j in range(section.domain.q)]
    rest = beyond_the_polynomial(section.fit, names)
    comment = f"/* {fill(rest, 94, subsequent_indent=' * ')} */\n" if rest else ""
    return comment + table.c_source(name or "table")


_FIGURES = (
    "interpolation",
    "offset",
    "scale",
    "interpolation_error",
    "rounding_error",
    "worst_case",
    "start",
    "phase_bits",
    "phase_error",
)


def _describe(record: dict[str, Any]) -> str:
    from mintorus.certificates.report import percent, rounded_up

    lines = [
        f"{' x '.join(map(str, record['size']))} entries of {record['dtype']}, "
        f"read by {record['interpolation']} interpolation",
        f"worst case against the fit: {rounded_up(record['worst_case'])} (interpolation "
        f"{rounded_up(record['interpolation_error'])}, "
        f"rounding {rounded_up(record['rounding_error'])})",
    ]
    if bits := record["phase_bits"]:
        power = math.log2(record["scale"])
        lines.insert(1, f"value = result * 2^{power:.0f}, at a phase of {bits} bits")
        lines.append(f"rounding x to a phase adds at most {rounded_up(record['phase_error'])}")
    elif "int" in record["dtype"]:
        lines.insert(1, f"value = {record['offset']!r} + {record['scale']!r} * entry")
    if record["guaranteed_error"] is not None:
        lines.append(
            f"guaranteed against the true function: {rounded_up(record['guaranteed_error'])}"
        )
    if "probable_error" in record:
        chance, error = percent(record["confidence"]), rounded_up(record["probable_error"])
        lines.append(f"against the true function, with {chance} confidence: {error}")
    return "\n".join(lines)
