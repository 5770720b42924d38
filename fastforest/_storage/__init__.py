"""fastforest's own model file, which docs/file-format.md specifies."""

from fastforest._storage.container import OPENING, read_content
from fastforest._storage.model import Stored, decode, encode

__all__ = ["OPENING", "Stored", "decode", "encode", "read_content"]
