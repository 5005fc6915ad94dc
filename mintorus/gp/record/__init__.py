"""The model's parts for a record: side terms, a trend, and noise that is correlated in time.

`clock` finds the time that the rows follow, `sampling` the waves that they could show, `harmonics`
those that stand out of the noise, and `survey` which of the parts in `terms` and `noise` the data
call for, unless `steadiness` finds no sign of any. `system` hands the result to the estimator, and
`forecasts` measures its errors.
"""
