"""Giving each column a role (id, target or covariate), and reading the ids and values."""
