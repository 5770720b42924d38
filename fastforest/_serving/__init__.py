"""`fastforest serve`: one model behind HTTP."""

from fastforest._serving.server import Address, serve, serve_mapped

__all__ = ["Address", "serve", "serve_mapped"]
