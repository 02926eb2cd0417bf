"""A pip index in a folder or in Azure Blob storage.

The blobs are the truth, `catalog` remembers what they hold, and `site` makes the pages follow.
Every change goes through `site.editing`, which also finishes what a killed run began.
"""
