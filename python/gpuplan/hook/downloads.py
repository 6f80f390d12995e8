"""Notes the size of whatever is fetched, by which plan knows the files to keep for the next launch."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from .patching import on_import, wrap


def install() -> None:
    if os.environ.get("PLAN_DOWNLOADS"):
        on_import("http.client", _watch_responses)  # urllib and requests both go through it.
        on_import("urllib3.response", _watch_decoded_bodies)


def _note(size_bytes: int | None) -> None:
    if size_bytes:
        with open(os.environ["PLAN_DOWNLOADS"], "a", encoding="ascii") as sizes:
            print(size_bytes, file=sizes)


def _watch_responses(client: Any) -> None:
    def begin(original: Callable[[Any], None], response: Any) -> None:
        original(response)
        if response.status == client.OK:
            _note(response.length)

    def next_chunk(original: Callable[[Any], int], response: Any) -> int:
        size = original(response)
        _count(response, size, is_last=size == 0)
        return size

    wrap(client.HTTPResponse, "begin", begin)
    wrap(client.HTTPResponse, "_read_next_chunk_size", next_chunk)


def _watch_decoded_bodies(module: Any) -> None:
    """It reads chunks by itself, and unpacks a body that was compressed for the way."""

    def stream(original: Callable[..., Any], response: Any, *args: Any, **kwargs: Any) -> Any:
        for piece in original(response, *args, **kwargs):
            _count(response, len(piece), is_last=False)
            yield piece
        # Otherwise its size has been noted already.
        if response.headers.get("Content-Length") != str(getattr(response, "plan_received_bytes", 0)):
            _count(response, 0, is_last=True)

    wrap(module.HTTPResponse, "stream", stream)


def _count(response: Any, size_bytes: int, is_last: bool) -> None:
    response.plan_received_bytes = getattr(response, "plan_received_bytes", 0) + size_bytes
    if is_last and response.status == 200:
        _note(response.plan_received_bytes)
