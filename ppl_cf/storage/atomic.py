"""Write a file whole or not at all."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from ppl_cf.errors import InputError

FilePath = str | os.PathLike[str]
DRAFTS = ".*.part"  # the name of a file until it is whole, beside its target


def write_atomically(path: FilePath, content: bytes) -> None:
    """Missing folders are made. A file that is replaced keeps its permissions, since it may hold patients' records."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / DRAFTS.replace("*", uuid.uuid4().hex)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
