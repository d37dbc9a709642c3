"""Graphs: their form, and how they are traced, differentiated, rewritten and run. Internal."""
