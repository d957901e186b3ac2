"""The commands `hepeff reweight ...`: their descriptions in `options`, and an action for each."""
