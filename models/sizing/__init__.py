"""A model's default shape, the memory that it needs, and budgets that shrink it."""
