"""From a model to a physics result, with correlated errors. `hepeff.eff` has the public names."""
