"""`Source`: a library's entry in the registry."""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple


class Format(NamedTuple):
    """A kind of model file."""

    name: str
    opening: bytes
    """A pattern for the start of the file."""
    reader: str
    """The function from the file's bytes to a `Plan`."""
    is_text: bool = False
    """The pattern and the reader get UTF-8 with Unix line ends, however the file was saved."""


class Source(NamedTuple):
    """Says where a library's code is, as "module:function", which is imported on first use."""

    package: str
    """The library's name for `import`, and the name of its folder here."""
    converter: str
    """The function from a fitted model to a `Plan`."""
    dialect: str
    """The function from a model, fitted or not, to its `Dialect`."""
    formats: tuple[Format, ...] = ()
    mistakes: Mapping[bytes, str] = {}
    """Patterns for the library's files that are easily taken for a model, with advice."""
    only_trees: bool = True
    """The library has no other kind of estimator that could be taken for a tree model."""
    copies_share_trees: bool = True
    """`copy.copy` of an estimator does not go through a file, which would lose settings."""

    def load(self, name: str) -> Any:
        """Import one of the functions that this entry names."""
        module, _, function = name.partition(":")
        try:
            found = importlib.import_module(f"{__package__}.{self.package}.{module}")
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] != self.package:
                raise
            raise ModuleNotFoundError(
                f"this model needs the {self.package} package: pip install {self.package}",
                name=self.package,
            ) from error
        return getattr(found, function)
