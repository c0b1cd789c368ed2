"""Whether a program starts, and finds every library, version and symbol."""
