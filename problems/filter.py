"""A 101-tap low-pass filter with equal ripples, unit gain at zero, and a monotone transition."""

import cvxpy as cp
import numpy as np

import mintorus as mt

gain = mt.TrigVariable(period=1, degree=51, symmetry="even")  # of frequency, in cycles per sample
ripple = cp.Variable(name="ripple")
problem = cp.Problem(
    cp.Minimize(ripple),
    [
        cp.abs(gain.over(0, 0.2) - 1) <= ripple,
        cp.abs(gain.over(0.23, 0.5)) <= ripple / 10,
        gain.derivative().over(0.2, 0.23) <= 0,
        gain(0) == 1,
    ],
)

if __name__ == "__main__":
    print(mt.solve(problem))
    cosines = gain.coefficients.value  # from the highest frequency down to the constant
    print("taps:", np.concatenate([cosines[:-1] / 2, cosines[-1:], cosines[-2::-1] / 2]))
