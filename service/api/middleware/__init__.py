"""What a request passes before its route: metrics, authentication, the response cache and limits."""
