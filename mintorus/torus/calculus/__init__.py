"""The work behind TrigPolynomial's methods, one job to a file."""
