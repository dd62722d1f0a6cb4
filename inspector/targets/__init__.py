"""A graph becomes runtime files, one package per runtime."""
