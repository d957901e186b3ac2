"""The commands `hepeff eff ...` as functions: files in, files out.

`fit`, `apply` and `export` hold them, and `requests` their arguments. Nothing is imported here, so
that the workers of `apply` do not load the plotting libraries.
"""
