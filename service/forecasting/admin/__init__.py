"""API keys and links, backups and monitoring."""
