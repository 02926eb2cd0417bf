"""Gather facts, then run a plan."""
