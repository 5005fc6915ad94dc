"""TrigVariable and its expressions, and the reader that turns a statement into scaled blocks."""
