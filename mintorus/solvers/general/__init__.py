"""The general solvers, and how a program is stated for them."""
