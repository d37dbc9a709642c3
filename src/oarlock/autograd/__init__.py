"""The tape: recording eager calls, and walking them backwards. Internal."""
