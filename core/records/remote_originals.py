"""Original files at an fsspec URL, such as an S3 bucket. Credentials come from fsspec's own settings."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from ..errors import TriscopeError
from ..intake.files import File
from .originals import AT_ONCE, MissingError


class RemoteOriginals:
    def __init__(self, url: str) -> None:
        with self._reached():
            import fsspec

            self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False)

    def keep(self, files: Sequence[File]) -> None:
        """Each is read back, so that no case is confirmed on a write that the store did not keep."""

        def one(file: File) -> None:
            content, path = file.read(), self._path(file.sha256)
            if File.holding("", content).sha256 != file.sha256:
                raise TriscopeError(f"{file.name} changed while it was being saved. Analyse it again.")
            # Writing over a good copy could leave half of one.
            with suppress(MissingError):
                self.file(file.sha256, "")
                return
            with self._reached():
                if "s3" not in self._files.protocol:
                    self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(path, content)
            self.file(file.sha256, "")

        with ThreadPoolExecutor(AT_ONCE) as workers:
            list(workers.map(one, files))

    def file(self, sha256: str, name: str) -> File:
        with self._reached(), suppress(FileNotFoundError):
            if (file := File.holding(name, self._files.cat_file(self._path(sha256)))).sha256 == sha256:
                return file
        raise MissingError(f"The stored original {sha256} is missing or damaged. Restore it from a backup.")

    def has(self, files: Sequence[File]) -> bool:
        with self._reached(), ThreadPoolExecutor(AT_ONCE) as workers:
            return all(workers.map(self._files.exists, [self._path(file.sha256) for file in files]))

    def drop(self, sha256: str) -> None:
        with self._reached(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(sha256))

    def hashes(self) -> set[str]:
        with self._reached():
            return {name for path in self._files.find(self._root) if len(name := path.rpartition("/")[2]) == 64}

    def _path(self, sha256: str) -> str:
        return f"{self._root.rstrip('/')}/{sha256[:2]}/{sha256}"

    @staticmethod
    @contextmanager
    def _reached() -> Iterator[None]:
        """Each of fsspec's back ends has errors of its own."""
        try:
            yield
        except ImportError as error:
            raise TriscopeError(f'The image store needs more packages ({error}). Install ".[site]".') from error
        except Exception as error:
            raise TriscopeError(f"The image store cannot be used: {error}. Nothing was saved.") from error
