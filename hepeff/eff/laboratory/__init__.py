"""Learning the selection in the laboratory; docs/efficiency-laboratory.md has the method."""
