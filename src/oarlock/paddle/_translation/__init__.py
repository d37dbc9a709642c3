"""Runs exported models, by translating each of Paddle's ops into calls of Oarlock's functions."""
