"""The commands `hepeff mem ...`: their descriptions in `options`, and an action for each."""
