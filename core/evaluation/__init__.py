"""Measuring speed and accuracy, through the same code as a chat."""
