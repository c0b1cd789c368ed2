"""The loader's search for one library of one file, with no process."""

from contextlib import suppress

from linkaudit.errors import LinkauditError
from linkaudit.loader.files import Files, Object
from linkaudit.loader.interpreter import is_glibc
from linkaudit.loader.search import Search, System


def find_library(files: Files, user: Object, name: str) -> Object | None:
    """The file that a DT_NEEDED entry or a `dlopen` of `user` selects in an empty environment."""
    if name.startswith("/"):
        return files.get(name)
    with suppress(LinkauditError):
        user = files.open_object(user.real_path) if user.file.is_program else user
        loader = files.open_object(user.file.interpreter or user.file.machine.interpreter)
        if is_glibc(loader):
            search = Search(System(files, loader), "", "", "/", secure=False)
            return search.plans[user, ()][0][search.expand_tokens(name, user.origin) or name].object
    return None
