"""The neural network: TCN and recurrent backbones, and the quantile head."""
