"""`fastforest convert`: saves a model in fastforest's own format."""

import argparse

from fastforest._cli.files import check_model_extension, check_output, open_model


def run(options: argparse.Namespace) -> int:
    # The source library could not read the result, so its file is never replaced.
    check_output(options.output, model=options.model)
    check_model_extension(options.output)
    open_model(options).save(options.output)
    return 0
