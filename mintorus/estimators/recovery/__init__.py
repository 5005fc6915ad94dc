"""The estimators of optimal recovery, which take a model class."""
