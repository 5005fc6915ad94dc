"""The interior point, with its warm starts and its certificates."""
