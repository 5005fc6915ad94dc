"""What a fit keeps of its statistical model, and from which all its error bars come."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mintorus.errors import InputError
from mintorus.gp.data import Data
from mintorus.gp.model import Model
from mintorus.gp.predictive import Predictive
from mintorus.gp.record.survey import below_nyquist
from mintorus.gp.storage import model_record, read_model, read_version_1
from mintorus.runtime.checks import positive
from mintorus.torus.domain import Domain
from mintorus.torus.samples import Samples

FEWEST_SAMPLES = 3


@dataclass(frozen=True, eq=False)
class Inference:
    """The best `model`, and its `rivals` with their log odds against it.

    `leave_one_out` is the root mean square of such errors, in the user's y. `outliers` index the
    samples; those `ignored` played no part in the fit. An odd function's data are not `centred`;
    `stretched` is as in `Data`.
    """

    model: Model
    rivals: tuple[tuple[float, Model], ...]
    leave_one_out: float
    outliers: tuple[int, ...]
    ignored: tuple[int, ...] = ()
    centred: bool = True
    stretched: bool = False

    def suffices(self, samples: Samples) -> bool:
        return len(samples) >= FEWEST_SAMPLES

    def predictive(self, samples: Samples) -> Predictive:
        """The posterior, built again from the samples."""
        if not self.suffices(samples):
            raise InputError(f"Error bars need at least {FEWEST_SAMPLES} samples.")
        data = Data.of(samples, self.ignored, self.centred)
        data = below_nyquist(data.stretch() if self.stretched else data, self.model)
        return Predictive(data, self.model, self.rivals, self.ignored)

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": model_record(self.model),
            "rivals": [{"log_odds": odds, "model": model_record(m)} for odds, m in self.rivals],
            "leave_one_out": self.leave_one_out,
            "outliers": list(self.outliers),
            "ignored": list(self.ignored),
            "centred": self.centred,
            "stretched": self.stretched,
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any], version: int) -> Inference:
        error = positive(record["leave_one_out"], "leave_one_out", or_zero=True)
        outliers = tuple(map(int, record["outliers"]))
        if version == 1:
            centred = record["symmetry"] != "odd"
            return cls(read_version_1(domain, record), (), error, outliers, (), centred)
        rivals = [(float(r["log_odds"]), read_model(domain, r["model"])) for r in record["rivals"]]
        model, ignored = read_model(domain, record["model"]), tuple(map(int, record["ignored"]))
        return cls(
            model,
            tuple(rivals),
            error,
            outliers,
            ignored,
            bool(record["centred"]),
            bool(record["stretched"]),
        )
