"""Carries out a plan, cell by cell, and checks beforehand that it can."""
