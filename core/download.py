"""Fetching a file that the user asked for."""

from http.client import HTTPException
from urllib.request import urlopen

from .errors import TriscopeError


def download(address: str, most_bytes: int) -> bytes:
    try:
        with urlopen(address, timeout=30) as response:
            content: bytes = response.read(most_bytes + 1)
            if response.length or len(content) > most_bytes:
                raise HTTPException("it is too large" if len(content) > most_bytes else "it broke off")
    except (OSError, HTTPException) as error:
        raise TriscopeError(f"{address} cannot be downloaded: {error}.") from error
    return content
