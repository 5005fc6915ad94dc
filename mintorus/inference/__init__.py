"""The Gaussian reading of a penalised fit, shared by the default estimator and its intervals."""
