"""The statistical model: priors, noise, the marginal likelihood, and the error bars they give."""
