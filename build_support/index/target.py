from build_support.index.stores import destination, open_store

__all__ = ["destination", "open_store"]
