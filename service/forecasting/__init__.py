"""The use cases, which the API, the commands and the workers share."""
