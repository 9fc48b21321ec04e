"""A reader for each kind of mesh file. Each turns a `Source` into a list of parts.

A reader raises a `UserError` for what is intact but cannot be read here, and a `ValueError` with
the cause for what is damaged.
"""
