"""The commands `hepeff eff ...`: their descriptions in `options`, and an action for each."""
