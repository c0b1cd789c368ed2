"""The one definition of an installation prefix: what precedes `bin`, `lib` and so on in a path."""

PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")


def list_prefixes(directory: str) -> list[str]:
    """The prefixes that contain `directory`, innermost first.

    Prefixes nest: /usr/lib64/openmpi/lib is in /usr/lib64/openmpi, and that is in /usr.
    """
    parts = directory.split("/")
    indexes = [index for index, part in enumerate(parts) if part in PREFIX_PARTS]
    return ["/".join(parts[:index]) or "/" for index in reversed(indexes)]


def get_prefix(directory: str) -> str:
    """The innermost prefix of `directory`, or `directory` itself if it is in none."""
    return next(iter(list_prefixes(directory)), directory)
