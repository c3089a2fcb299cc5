"""The library's errors."""


class ModelError(ValueError):
    """Settings or data that no model can be made from. The message names the cause and the remedy."""


class DivergedError(ModelError):
    """Training produced numbers that are not finite."""


class FoundationError(ModelError):
    """The foundation model's package or weights are missing here, or are not the right ones."""
