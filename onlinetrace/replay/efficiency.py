"""The POP efficiency tree."""


def tree(
    mean_useful: float, max_useful: float, elapsed: float, ideal: float | None = None
) -> dict[str, float | None]:
    """The factors, or None where unknown. `ideal` is the elapsed time on a network with no cost."""
    factors: dict[str, float | None] = dict.fromkeys(
        ("parallel", "load_balance", "communication", "serialisation", "transfer")
    )
    if max_useful <= 0 or elapsed <= 0:
        return factors
    elapsed = max(elapsed, max_useful)
    factors["parallel"] = mean_useful / elapsed
    factors["load_balance"] = mean_useful / max_useful
    factors["communication"] = max_useful / elapsed
    if ideal is not None:
        # `ideal` may come from a sample of the run, but the exact figures bound it.
        ideal = min(max(ideal, max_useful), elapsed)
        factors["serialisation"] = max_useful / ideal
        factors["transfer"] = ideal / elapsed
    return factors
