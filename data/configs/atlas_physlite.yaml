# ATLAS's DAOD_PHYSLITE, which is in MeV:
#   hepeff mem run DAOD_PHYSLITE.root:CollectionTree --config atlas_physlite.yaml -o mem.root
# As an RNTuple it is called EventData.
hypothesis: tt_dilep
units: MeV
layout:
  jets: AnalysisJetsAuxDyn
  electrons: AnalysisElectronsAuxDyn
  muons: AnalysisMuonsAuxDyn
  # PHYSLITE stores only the soft term, MET_Core_AnalysisMETAuxDyn. This stand-in balances the
  # stored jets and muons, among which are the electrons. For physics, add the missing momentum
  # of your analysis as a friend tree, and name its branches here.
  met:
    px: -Sum$(AnalysisJetsAuxDyn.pt * cos(AnalysisJetsAuxDyn.phi))
        - Sum$(AnalysisMuonsAuxDyn.pt * cos(AnalysisMuonsAuxDyn.phi))
    py: -Sum$(AnalysisJetsAuxDyn.pt * sin(AnalysisJetsAuxDyn.phi))
        - Sum$(AnalysisMuonsAuxDyn.pt * sin(AnalysisMuonsAuxDyn.phi))
