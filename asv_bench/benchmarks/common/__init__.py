"""The one definition of the models, rows and runtimes that are measured."""
