"""Paddle 1's ops on sequences, whose rows follow each other in one tensor. See `parser/lod.py`."""
