"""Static archives that are named in the order of a link line."""
