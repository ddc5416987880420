"""Graphs, labelled datasets and where they come from."""
