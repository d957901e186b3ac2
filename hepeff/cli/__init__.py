"""The command line: one module for each group of commands, and the options that they share.

These modules import nothing heavy at the top, so that `hepeff --help` answers at once.
"""
