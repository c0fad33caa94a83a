"""A run's own git object store. It lies beside the journal, and knows of no other repository."""

import os
from collections import defaultdict
from pathlib import Path
from stat import S_ISDIR
from typing import TYPE_CHECKING, NamedTuple

from app.claim import owner_only
from app.journal import UnreadableJournal

if TYPE_CHECKING:
    from dulwich.objects import ShaFile

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""Git knows it without storing it, so a run that writes no file never imports dulwich."""


class Entry(NamedTuple):
    mode: int
    """As in `stat`. Git would keep only the executable bit, and private files must stay so."""
    blob: str = ""


LEFT_OUT = Entry(0o160000, "1" * 40)
"""Something is at this path, and it is not stored. Git marks a submodule the same way."""

Files = dict[str, Entry]
"""By relative path, folders included. The path "." is there if everything was left out."""


class Objects:
    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / "objects"
        self._made: set[str] = set()

    def add_blob(self, content: bytes) -> str:
        from dulwich.objects import Blob

        return self._add(Blob.from_string(content))

    def add_tree(self, files: Files, known: dict[str, str]) -> str:
        """`known` has the trees of the folders that are stored already, and gets the others."""
        if not files:
            return EMPTY_TREE
        from dulwich.objects import ObjectID, Tree

        trees: dict[str, Tree] = defaultdict(Tree)
        paths = [path for path in files if path.rpartition("/")[0] not in known]
        for path in sorted(paths, reverse=True):  # a folder comes after what is in it
            mode, name = files[path]
            if S_ISDIR(mode):
                name = known[path] = known.get(path) or self._add(trees[path])
            parent, _, base = path.rpartition("/")
            trees[parent].add(os.fsencode(base), mode, ObjectID(name.encode()))
        return self._add(trees[""])

    def _add(self, item: "ShaFile") -> str:
        name = item.id.decode()
        path = f"{self.folder}/{name[:2]}/{name[2:]}"
        if not os.path.exists(path):
            if name[:2] not in self._made:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                self._made.add(name[:2])
            draft = f"{self.folder}/draft-{os.urandom(6).hex()}"
            with open(draft, "wb", opener=owner_only) as file:
                file.write(item.as_legacy_object(compression_level=1))
            os.replace(draft, path)
        return name

    def content(self, name: str) -> bytes:
        from dulwich.objects import ShaFile

        try:
            item = ShaFile.from_path(f"{self.folder}/{name[:2]}/{name[2:]}")
            if item.id.decode() == name:
                return item.as_raw_string()
        except Exception:  # zlib, dulwich and the system each have their own
            pass
        raise UnreadableJournal(f"The snapshot object {name} in {self.folder} is lost or damaged.")

    def files(self, tree: str) -> Files:
        from dulwich.objects import parse_tree

        files: Files = {}
        folders = [("", tree)]
        for folder, name in folders:
            for base, mode, inner in parse_tree(
                b"" if name == EMPTY_TREE else self.content(name), 20
            ):
                path = folder + os.fsdecode(base)
                files[path] = Entry(mode, "" if S_ISDIR(mode) else inner.decode())
                if S_ISDIR(mode):
                    folders.append((f"{path}/", inner.decode()))
        return files
