"""The stated size limits. Each is checked before memory is taken."""

from mintorus.errors import LimitError

MAX_INPUTS = 32
MAX_SIDE_TERMS = 1000
MAX_ROWS = 20_000_000
MAX_DEGREE = 100_000
MAX_COEFFICIENTS = 2_000_000
MAX_GRID_POINTS = 100_000_000
MAX_SEARCHED_ROWS = 1_000_000
MAX_TRIAL_FREQUENCIES = 5_000_000
MAX_CYCLES = 10_000_000_000  # beyond which the phase of a time in double precision is vague
MAX_PERIODS_FOUND = 6
MAX_FILE_BYTES = 1_000_000_000
MAX_SOLVER_BYTES = 8_000_000_000


def require_memory(needed: float, solver: str, remedy: str) -> None:
    """Refuse a solve that is estimated to take `needed` bytes, if that is too many."""
    if needed > MAX_SOLVER_BYTES:
        raise LimitError(
            f"This problem would take about {needed / 1e9:,.0f} GB of memory with {solver}, and "
            f"the limit is {MAX_SOLVER_BYTES / 1e9:.0f} GB. {remedy}"
        )


def require_entries(count: int) -> None:
    """Refuse matrices of `count` entries in all, if they would pass the limit on memory."""
    require_memory(8 * count, "a direct solve", "Choose a lower `degree`, or use fewer samples.")


def require_within(count: float, limit: int, what: str, remedy: str) -> None:
    """Refuse a job that has more than `limit` of `what`."""
    if count > limit:
        shown = f"{count:,.0f}" if count < 1e12 else f"{count:.1e}"
        raise LimitError(f"Too many {what}: {shown}, and the limit is {limit:,}. {remedy}")
