"""Running rules over targets, on one core or many."""
