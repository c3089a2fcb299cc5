"""What a request passes before its route: metrics, authentication and the response cache."""
