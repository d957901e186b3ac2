"""The tests that `hepeff.eff.closure` combines."""
