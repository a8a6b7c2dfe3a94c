"""Readers of the host that the grains and the query modules share."""
