"""The detector model: the density of a jet's measured energy, given its parton's, and `effects`.

Which one to take:

``gaussian:0.15``
    Eq. 3 of arXiv:1908.05286, whose width follows the *measured* energy. It classifies well, but
    it is no density in the measured energy and pulls fitted energies down by about 5%.
``normalised-gaussian:0.15``
    The width follows the *true* energy, as in the paper's smearing. Take it to measure a mass on
    smeared generator events.
``delphes-cms``
    The default for reconstructed jets, fitted to Delphes's CMS detector.
``FILE.json``
    Your own detector, from `fit_transfer`.

Directions are taken as exactly measured. Energies are in GeV, and all arguments broadcast.
"""
