"""Turns Stripe and Clerk webhooks into transactional email."""
