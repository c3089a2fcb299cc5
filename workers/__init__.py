"""The Celery worker and the scheduler beside it."""
