"""The pip index: catalog, pages, stores and upkeep."""
