"""The model registry: models, their versions, which one serves, and retraining schedules."""
