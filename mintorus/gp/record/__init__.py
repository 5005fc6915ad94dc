"""The model's parts for a record: side terms, a trend, and noise that is correlated in time.

`clock` finds the time that the rows follow, `harmonics` the waves that stand out of the noise
there, and `survey` which of the parts in `terms` and `noise` the data call for.
"""
