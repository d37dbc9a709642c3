"""How Paddle stores things. Internal."""
