"""From a dataset's columns, holidays and events to a model's numeric inputs."""
