"""Moving a site's records to PostgreSQL, or its images to another store."""

import os

from sqlalchemy import select

from ..errors import TriscopeError, UsageError
from ..intake.files import File
from .database import DATABASE, copy_tables, open_database
from .remote_originals import RemoteOriginals
from .store import Store
from .tables import OriginalRow


def move(store: Store, database: str | None, images: str | None) -> None:
    """Nothing can be saved meanwhile. What was here is removed only once all of it has been read back from there."""
    before = store.database.storage
    if not database and not images:
        raise UsageError("Give --database, --images or both.")
    if (database and before.database) or (images and before.images):
        raise TriscopeError("That part has been moved already. To move it again, restore a backup into a new folder.")
    remote = RemoteOriginals(images) if images else None
    with store.database.explained():
        engine = open_database(database) if database else None
    store.log("moved the site")
    with store.database.session(writes=True) as session:
        hashes = set(session.scalars(select(OriginalRow.sha256)))
        if remote:
            for sha256 in hashes:
                remote.keep([store.originals.file(sha256, "An original")])
            # Where the URL names the very folder that they are in, a new file shows up here too.
            remote.keep([probe := File.holding("", os.urandom(16))])
            same_place = store.originals.has([probe])
            remote.drop(probe.sha256)
            if same_place:
                raise TriscopeError("The images are at that URL already.")
        if engine:
            copy_tables(session.connection(), engine)
        before.model_copy(update={"database": database or before.database, "images": images or before.images}).write(
            store.folder
        )
    store.database.close()
    for sha256 in hashes if remote else ():
        store.originals.drop(sha256)
    if engine:
        (store.folder / DATABASE).unlink()
