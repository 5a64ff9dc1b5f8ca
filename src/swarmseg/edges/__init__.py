"""Edge detection by cellular neural networks."""
