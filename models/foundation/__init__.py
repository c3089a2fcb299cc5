"""The foundation model, Chronos-2, mixed with a trained network. Only `chronos` needs the optional extra."""
