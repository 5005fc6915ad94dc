"""Jobs that call the factory several times."""
