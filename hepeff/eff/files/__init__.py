"""Reading a model's inputs from a `Source`: under the names of its fit, and in its unit."""
