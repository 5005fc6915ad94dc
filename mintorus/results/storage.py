"""The model file: the fields of a Fit as JSON. docs/reference/files.md describes the format."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError, LimitError
from mintorus.results.result import Status
from mintorus.runtime.disk import FilePath, check_size, name_of, read_bytes, write_text
from mintorus.runtime.limits import MAX_FILE_BYTES, MAX_INPUTS, require_within
from mintorus.runtime.plain import plain
from mintorus.torus.beside import Beside
from mintorus.torus.dates import SECONDS
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import read_degree
from mintorus.torus.functionals import Observations
from mintorus.torus.inputs import Input
from mintorus.torus.model import Model
from mintorus.torus.samples import Samples

FORMAT = "mintorus-model"
VERSION = 2

# Nobody reads a longer column, and writing it in decimal would take longer than fitting it.
MOST_LISTED_VALUES = 20_000

# For each kind of model, what rebuilds one from its domain and its record.
Readers = Mapping[str, Callable[[Domain, dict[str, Any]], Model]]

_TEXT, _NUMBER = str | None, float | int | None
_FIT_FIELDS: dict[str, Any] = {
    "estimator": str,
    "settings": dict,
    "degree": _NUMBER | list,
    "solver": _TEXT,
    "solver_reason": _TEXT,
    "status": str,
    "objective": _NUMBER,
    "lower_bound": _NUMBER,
    "grid_violation": _NUMBER,
    "notes": list,
    "findings": dict,
}


def write_model(path: FilePath, fit: Mapping[str, Any]) -> None:
    """Write the fields of a fit, all but its certificate."""
    record = plain(
        {
            "format": FORMAT,
            "version": VERSION,
            "inputs": [asdict(entry) for entry in fit["samples"].domain.inputs],
            "fit": {name: fit[name] for name in _FIT_FIELDS},
            "kind": fit["model"].kind,
            "model": fit["model"].to_dict(),
            "inference": fit["inference"] and fit["inference"].to_dict(),
            "beside": fit["beside"] and fit["beside"].to_dict(),
            "samples": _samples_record(fit["samples"]),
        }
    )
    record["sha256"] = _digest(record)
    lines = [f'"{key}": {json.dumps(value)}' for key, value in record.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    check_size(len(text), MAX_FILE_BYTES, path)
    write_text(path, text)


def read_model(path: FilePath, readers: Readers, error_bars: bool = True) -> dict[str, Any]:
    """The fields of the fit in a model file."""
    source, content = name_of(path), read_bytes(path, MAX_FILE_BYTES)
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is not a model file, or is cut short ({error}). `mintorus fit -o FILE` "
            "writes one."
        ) from error
    _check_identity(record, source)
    if not error_bars:  # their model needs SciPy, which is slow to import
        record |= {"spread": None, "inference": None}
    try:
        return _fields(record, readers)
    except LimitError as error:
        raise LimitError(f"{source} cannot be loaded. {error}") from error
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{source} is damaged: {fault}. Fit and save the model again.") from error


def _digest(record: Mapping[str, Any]) -> str:
    """A checksum of the content, which new spacing or a new order of the keys does not change."""
    return sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def _check_identity(record: Any, source: str) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{source} is not a model file. `mintorus fit -o FILE` writes one.")
    if record.get("version") not in (1, VERSION):
        raise InputError(
            f"{source} has format version {record.get('version')!r}, and this mintorus reads "
            f"versions 1 and {VERSION}. Upgrade mintorus to load a newer file."
        )
    if record.pop("sha256", None) != _digest(record):
        raise InputError(
            f"{source} was edited or damaged after it was saved: its checksum does not match. "
            "Restore the file, or fit and save the model again."
        )


def _fields(record: Mapping[str, Any], readers: Readers) -> dict[str, Any]:
    domain = _domain(record["inputs"])
    facts = {name: _typed(record["fit"], name, kind) for name, kind in _FIT_FIELDS.items()}
    facts |= {name: float(value) for name, value in facts.items() if isinstance(value, int)}
    if facts["status"] not in get_args(Status):
        raise ValueError(f"{facts['status']!r} is no status")
    if record["kind"] not in readers:
        raise ValueError(f"{record['kind']!r} is no kind of model that this mintorus knows")
    if facts["degree"] is not None:
        facts["degree"] = read_degree(facts["degree"], domain.q)
    facts["notes"] = tuple(map(str, facts["notes"]))
    if (inference := record["spread" if record["version"] == 1 else "inference"]) is not None:
        from mintorus.gp.inference import Inference  # SciPy is slow to import

        facts["inference"] = Inference.from_dict(domain, inference, record["version"])
    model = readers[record["kind"]](domain, record["model"])
    samples = _samples(domain, record["samples"])
    if record.get("beside") is not None:
        facts["beside"] = Beside.from_dict(samples, record["beside"])
    elif samples.side or samples.value_period:
        raise ValueError("the samples have side terms, and the model has none")
    return facts | {"model": model, "samples": samples}


def _typed(record: Mapping[str, Any], name: str, kind: Any) -> Any:
    if not isinstance(record[name], kind):
        raise TypeError(f"{name!r} cannot be {str(record[name])[:60]!r}")
    return record[name]


def _domain(inputs: list[dict[str, Any]]) -> Domain:
    def read(name: str, period: Any, interval: Any, time_unit: str | None) -> Input:
        if time_unit is not None and time_unit not in SECONDS:
            raise ValueError(f"{time_unit!r} is no unit of time")
        return replace(Input.of(str(name), period, interval), time_unit=time_unit)

    require_within(len(inputs), MAX_INPUTS, "inputs", "")
    if not inputs:
        raise ValueError("it has no inputs")
    return Domain(tuple(read(**entry) for entry in inputs))


def _samples_record(samples: Samples) -> dict[str, Any]:
    side = samples.side
    return {
        "source": samples.source and PureWindowsPath(samples.source).name,  # It knows / and \.
        "y_name": samples.y_name,
        "x": [_packed(column) for column in samples.x.T],
        "y": _packed(samples.y),
        "sigma": None if samples.sigma is None else _packed(samples.sigma),
        "rows": _packed(samples.rows),
        "observations": [each.to_dict(samples.domain) for each in samples.observations],
        "covariates": [
            list(pair) for pair in zip(side.names, map(_packed, side.covariates.T), strict=True)
        ],
        "labels": list(side.labels),
        "label_name": side.label_name,
        "label_of_row": _packed(side.codes) if side.labels else None,
        "value_period": samples.value_period,
    }


def _samples(domain: Domain, record: Mapping[str, Any]) -> Samples:
    rows = _unpacked(record["rows"])
    if not (abs(rows) < 2**53).all():
        raise ValueError("a row number is out of range")
    samples = Samples(
        np.column_stack([_unpacked(column) for column in record["x"]]),
        _unpacked(record["y"]),
        sigma=None if record["sigma"] is None else _unpacked(record["sigma"]),
        covariates={name: _unpacked(column) for name, column in record.get("covariates", ())},
        value_period=record.get("value_period"),
        observations=[Observations.from_dict(domain, each) for each in record["observations"]],
        y_name=_typed(record, "y_name", str),
        rows=rows,
        source=_typed(record, "source", _TEXT),
        domain=domain,
    )
    if labels := tuple(map(str, record.get("labels", ()))):
        codes = _unpacked(record["label_of_row"]).astype(int)
        if len(codes) != len(samples) or np.unique(codes).tolist() != list(range(len(labels))):
            raise ValueError("the labels do not match the rows")
        heading = _typed(record, "label_name", _TEXT)
        samples.side = replace(samples.side, labels=labels, codes=codes, label_name=heading)
    return samples


def _packed(column: NDArray) -> NDArray | str:
    if len(column) <= MOST_LISTED_VALUES:
        return column
    return b64encode(column.astype("<f8").tobytes()).decode()


def _unpacked(column: list[float] | str) -> NDArray:
    if isinstance(column, str):
        return np.frombuffer(b64decode(column, validate=True), "<f8")
    return np.array(column, dtype=float)
