"""The role of each column: time, id, target or covariate."""
