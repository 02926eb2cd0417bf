"""Errors, processes, files and the console: what every other layer stands on."""
