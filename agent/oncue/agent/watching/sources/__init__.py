"""The things that a watch reads.

Each field of `Watch.source` has a module of its name, with one blocking function: `read(settings, poll) -> Reading`.
Timing, limits and the masking of errors are in `reader`.
"""

# The modules are imported when first used, since some need large or optional libraries.
MODULES = {
    **{kind: f"{__name__}.{kind}" for kind in ("mailbox", "program", "sql")},
    **{kind: f"{__name__}.files.{kind}" for kind in ("bucket", "file", "folder", "ftp", "sftp")},
    **{kind: f"{__name__}.web.{kind}" for kind in ("dynamics", "feed", "http", "json", "odata", "sharepoint", "xml")},
}
