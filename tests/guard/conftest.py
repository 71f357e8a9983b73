from support.sql import url  # noqa: F401
