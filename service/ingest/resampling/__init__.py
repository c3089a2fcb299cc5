"""Time zones, frequency, and placing rows on a regular grid."""
