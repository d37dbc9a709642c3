"""Exported models at batch 1, through `paddle.inference`."""
