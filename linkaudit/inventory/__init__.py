"""Expansion of the user's arguments into targets, each with its environment."""
