"""--slice and --mean: the options that pick part of a fit with several inputs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.options import Group, option
from mintorus.cli.output import tell
from mintorus.errors import InputError

if TYPE_CHECKING:
    from mintorus.results.fit import Fit
    from mintorus.results.section import Section
    from mintorus.torus.domain import Domain


@dataclass(frozen=True)
class Part(Group):
    slice: Annotated[list[str] | None, option("NAME=X", "Hold this input at this value.")] = None
    mean: Annotated[list[str] | None, option("NAME", "Average over this input.")] = None

    def fixed(self, domain: "Domain") -> dict[str, Any]:
        """The value of each input that is held. Dates are read as in a table."""
        from mintorus.files.points import read_points, typed_points
        from mintorus.torus.domain import Domain

        values: dict[str, Any] = {}
        for typed, _, value in (each.rpartition("=") for each in self.slice or ()):
            if not typed or (name := input_named(typed, domain)) in values:
                raise InputError("Hold each input once, as in `slice=psi=60`.")
            line = Domain((domain.inputs[domain.axis(name)],))
            values[name] = read_points(
                typed_points([value], line, "`slice`"), [0], line, None
            ).item()
        return values

    def of(self, fit: "Fit") -> "Section":
        from mintorus.results.section import Section

        if fit.beside:
            tell(
                "note: This describes the fit's periodic part alone, without any trend, side terms "
                "or wrapping of the value."
            )
        domain = fit.samples.domain
        return Section(fit, self.fixed(domain), [input_named(n, domain) for n in self.mean or ()])


def input_named(typed: str, domain: "Domain") -> str:
    """An input by its name, as a column is found: case and a unit in brackets may be left out."""
    from mintorus.files.table import matching

    if len(found := matching(typed.strip(), domain.names)) != 1:
        raise InputError(
            f"{typed!r} is not one of the inputs {', '.join(map(repr, domain.names))}."
        )
    return domain.names[found[0]]
