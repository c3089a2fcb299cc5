"""The job queue, and the leases by which workers hold its jobs."""
