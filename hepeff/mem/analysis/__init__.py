"""What is made of the weights: separation, a scan of the optimisers, and likelihoods."""
