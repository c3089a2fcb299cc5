"""The neural network: TCN and recurrent backbones, the quantile head, and inference with them."""
