"""Thousands of minions in a few processes."""
