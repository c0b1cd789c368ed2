"""A model of glibc's loader: search, load order and binding. It makes no policy decisions."""
