"""Carries questions from the front-end to every host, and merged answers back."""
