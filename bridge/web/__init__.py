"""HTTP: webhooks, delivery events, health, metrics and the dashboard."""
