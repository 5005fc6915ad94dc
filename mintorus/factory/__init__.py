"""The problem factory: build a statement, solve it, verify the answer, certify it."""
