from support.label_sets import private_cache  # noqa: F401
