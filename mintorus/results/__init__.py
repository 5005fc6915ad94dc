"""What users get back: a Fit, and what is said about one."""
