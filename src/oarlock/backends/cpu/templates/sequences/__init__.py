"""Attention and recurrent cells."""
