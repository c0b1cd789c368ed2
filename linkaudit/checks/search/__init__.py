"""Search paths that choose the wrong file, or may come to."""
