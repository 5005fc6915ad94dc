"""The search for a period: a periodogram proposes, and the marginal likelihood decides."""
