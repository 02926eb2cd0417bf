"""A pip index in static storage.

The stored files are the truth, `catalog` remembers what they hold, and `site` makes the pages
follow. Every change goes through `Site.editing`, which also finishes what a killed run began.
"""
