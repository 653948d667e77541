"""Models, the one training step, and prediction."""
