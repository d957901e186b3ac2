"""The weight of one event under one hypothesis: its integrand, its integral and its maximum."""
