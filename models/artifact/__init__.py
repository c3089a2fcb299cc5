"""A trained model as it is stored: a JSON card and safetensors, in every format released."""
