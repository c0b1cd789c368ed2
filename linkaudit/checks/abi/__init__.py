"""Code built against one interface and loaded with another."""
