"""Applying time zones, inferring the frequency, and placing rows on a regular grid."""
