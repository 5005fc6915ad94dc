"""Problem files: the data, an estimator with its settings, and what is assumed, in TOML."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

from mintorus.errors import InputError
from mintorus.factory.estimators import Estimator, estimator_named
from mintorus.files.known import read_known
from mintorus.files.samples import Reading
from mintorus.results.fit import Fit
from mintorus.runtime.disk import FilePath, name_of, read_bytes
from mintorus.torus.domain import Domain
from mintorus.torus.samples import Samples

MAX_PROBLEM_BYTES = 10_000_000

_SECTIONS = {"title": str, "data": dict, "fit": dict, "assume": dict, "compare": dict}
_COMPARISONS = {"solvers": list, "estimators": list}
_KINDS: dict[type, str] = {str: "text in quotes", dict: "a section", list: "a list"}


@dataclass(frozen=True)
class Problem:
    """One job. `settings` are the keywords of `mt.fit`, and `test` is a file of unseen samples."""

    data: FilePath
    reading: Reading = field(default_factory=Reading)
    settings: Mapping[str, Any] = field(default_factory=dict)
    assume: Mapping[str, Any] = field(default_factory=dict)
    test: FilePath | None = None
    compare: Mapping[str, list[str]] = field(default_factory=dict)
    title: str = ""
    origin: FilePath | None = None

    def __post_init__(self) -> None:
        for name in self.settings.keys() & {"samples", "assume"}:
            raise InputError(f"{name!r} is not a setting of an estimator.")
        if self.assume:
            from mintorus.certificates.assumptions import Assumptions  # which imports SciPy

            Assumptions.of(**self.assume)

    @property
    def files(self) -> list[FilePath]:
        """Every file that the job reads."""
        known = self.settings.get("known")
        each = known.values() if isinstance(known, Mapping) else [known]
        return [path for path in (self.origin, self.data, self.test, *each) if _is_path(path)]

    def estimators(self) -> list[Estimator]:
        """The estimators to compare, or else the problem's own."""
        names = self.compare.get("estimators") or [self.settings.get("estimator", "smooth")]
        return [estimator_named(name) for name in names]

    def samples(self) -> Samples:
        return self.reading.samples(self.data)

    def test_samples(self) -> Samples | None:
        return None if self.test is None else self.reading.samples(self.test)

    def with_settings(self, **settings: Any) -> "Problem":
        """This problem, with those of the settings that are not None in place of its own."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, settings={**self.settings, **given})

    def solve(self, samples: Samples) -> Fit:
        # Here, so that a faulty file is refused before CVXPY is imported.
        from mintorus.factory.fitting import fit

        return fit(samples, **self.keywords(samples.domain))

    def keywords(self, domain: Domain) -> dict[str, Any]:
        """The keywords of `mt.fit`, with a file that is named for `known` read."""
        keywords = {**self.settings, "assume": self.assume or None}
        if "known" in keywords:
            keywords["known"] = _known(keywords["known"], domain, keywords.get("graph"))
        return keywords


def _is_path(value: Any) -> TypeGuard[FilePath]:
    return isinstance(value, str | PathLike)


def _known(known: Any, domain: Domain, graph: Any = None) -> Any:
    """The function in a file, or with a graph, that of each node. Anything else is passed on."""
    if graph is None or not isinstance(known, Mapping):
        return read_known(known, domain) if _is_path(known) else known
    from mintorus.networks.deep.graph import Graph

    nodes = Graph(graph).on(domain)
    return {
        node: _known(each, nodes.domain_of(node, domain))
        for node, each in nodes.each(known, "known").items()
    }


def read_problem(path: FilePath) -> Problem:
    """The problem in a TOML file. Its data files are found from the file's own folder."""
    content = read_bytes(path, MAX_PROBLEM_BYTES)
    try:
        return _problem(tomllib.loads(content.decode("utf-8-sig")), Path(path))
    except InputError as error:
        raise type(error)(f"{name_of(path)}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name_of(path)} is not a TOML file in UTF-8: {error}.") from error


def _problem(record: dict[str, Any], path: Path) -> Problem:
    _check_keys(record, _SECTIONS, "the file")
    _check_keys(compare := record.get("compare", {}), _COMPARISONS, "[compare]")
    data = dict(record.get("data", {}))
    file, test = data.pop("file", None), data.pop("test", None)
    if not isinstance(file, str) or not isinstance(test, str | None):
        raise InputError('[data] must name its files in quotes, as in file = "scan.csv".')
    settings = record.get("fit", {})
    if "known" in settings:
        settings["known"] = _from_folder(settings["known"], path.parent)
    return Problem(
        data=path.parent / file,
        reading=Reading.of(**data),
        settings=settings,
        assume=record.get("assume", {}),
        test=None if test is None else path.parent / test,
        compare={key: list(map(str, names)) for key, names in compare.items()},
        title=record.get("title", ""),
        origin=path,
    )


def _from_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _from_folder(item, folder) for key, item in value.items()}
    return folder / value if isinstance(value, str) else value


def _check_keys(record: dict[str, Any], kinds: Mapping[str, type], where: str) -> None:
    for key, value in record.items():
        if key not in kinds:
            raise InputError(f"{key!r} has no meaning in {where}. Use {', '.join(kinds)}.")
        if not isinstance(value, kinds[key]):
            raise InputError(f"{key!r} must be {_KINDS[kinds[key]]}.")
