"""Builds and runs the column steps of a plan, with NumPy and native code alone.

    Builder --attach--> Steps in a Plan --link, for the dtypes of a call--> Runner

A source describes its steps to a `Builder`. `attach` puts them in front of a forest, and
`StepReader` reads a user's data through them. Each is imported from its own module, so that a
process that only loads a file imports no builder.
"""
