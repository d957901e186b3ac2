"""How a model is learnt from a table of events. Only `hepeff.eff.fit` calls into this package."""
