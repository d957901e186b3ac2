"""The command line, which is derived from the descriptions in `hepeff.commands`.

Nothing heavy is imported here, so that `hepeff --help` answers at once.
"""
