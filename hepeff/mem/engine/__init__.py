"""The weights of events under one hypothesis: their integrands, integrals and maxima.

Every step works on a batch of events at once, so Python's work is shared among them. No step mixes
the numbers of two events: a result depends on its own event and the seed alone.
"""
