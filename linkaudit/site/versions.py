"""Version numbers, and Slurm's releases with their sonames and protocol windows."""

import re
from collections.abc import Mapping, Sequence

Version = tuple[int, ...]  # empty when unknown


def parse_version(text: str) -> Version:
    """The first dotted number in a text."""
    match = re.search(r"\d{1,6}(?:\.\d{1,6})*", text, re.ASCII)
    return tuple(map(int, match[0].split("."))) if match else ()


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def format_slurm_version(version: Version) -> str:
    """As Slurm writes it: 22.05.8, but 2.6.9."""
    if len(version) < 2 or version[0] < 14:
        return format_version(version)
    return ".".join((str(version[0]), f"{version[1]:02}", *map(str, version[2:])))


def is_version_mismatch(left: Version, right: Version) -> bool:
    """Whether two versions disagree in a part that both state."""
    return any(a != b for a, b in zip(left, right, strict=False))


def parse_soname_number(name: str) -> int | None:
    number = name.rpartition("/")[2].partition(".so.")[2].partition(".")[0]
    return int(number) if number.isdecimal() and len(number) < 7 else None


class Releases:
    """The `slurm_releases` table, continued every May and November past its end."""

    def __init__(self, table: Mapping[str, Sequence[int]]) -> None:
        self._releases = {parse_version(name): entry for name, entry in table.items()}
        self._by_number = {entry[0]: release for release, entry in self._releases.items()}
        self._last = max(self._releases)

    def get_soname_number(self, version: Version) -> int | None:
        """The N of a release's libslurm.so.N; None if there is no such release."""
        release = version[:2]
        if release in self._releases:
            return self._releases[release][0]
        if release > self._last and release[1:] in ((5,), (11,)):
            return (
                self._releases[self._last][0]
                + _count_half_years(release)
                - _count_half_years(self._last)
            )
        return None

    def get_release(self, number: int | None) -> Version:
        last = self._releases[self._last][0]
        if number is None or number <= last:
            return self._by_number.get(number or 0, ())
        year, is_november = divmod(_count_half_years(self._last) + number - last, 2)
        return (year, 11 if is_november else 5)

    def get_oldest_client(self, daemon: Version) -> Version:
        """The earliest release that a daemon accepts."""
        window = self._releases.get(daemon[:2], self._releases[self._last])[1]
        return self.get_release((self.get_soname_number(daemon) or 0) - window)


def _count_half_years(release: Version) -> int:
    return 2 * release[0] + (release[1] == 11)
