"""Reading and writing: tables of samples, model files and problem files."""
