"""The statistical model behind the default fit: y = a sum of terms + noise.

`model` defines the parts, `posterior` weighs them by the marginal likelihood, `optimise` maximises
that over their parameters, and `selection` over which parts there are.
"""
