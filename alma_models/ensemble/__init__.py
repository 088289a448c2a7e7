"""The default model's quick estimate, and the calibration of its labels. No JAX."""
