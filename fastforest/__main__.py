"""`python -m fastforest`, the same as the `fastforest` command."""

import sys

from fastforest._cli import main

if __name__ == "__main__":
    sys.exit(main())
