"""A trained model as it is stored, and the loaders of every format that has been released."""
