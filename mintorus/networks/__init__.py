"""Networks: periodic ones, deep compositions of polynomials, and ReLU networks."""
