"""Observations: their fields by name, their scaled form and their spaces."""
