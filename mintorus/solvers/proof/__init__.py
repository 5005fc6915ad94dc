"""Lower bounds from any multipliers, with their residuals and rounding paid for."""
