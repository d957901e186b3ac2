// Draws from an ntuple and from the friend tree that `hepeff eff apply` or `hepeff mem run` wrote.
//
//   root -l -b -q 'draw_with_friend.C("d0/selected.root", "events", "eff.root", "eff",
//                                     "m12", "hepeff.weight")'
//   root -l -b -q 'draw_with_friend.C("tth.root", "Events", "mem.root", "mem",
//                                     "llr", "nJet>=4 && tth_status==0 && ttbb_status==0")'
//
// `files` may be a glob: TChain and hepeff both take the files in alphabetical order.

#include <TCanvas.h>
#include <TChain.h>
#include <TH1.h>

#include <cstdio>
#include <stdexcept>

void draw_with_friend(const char* files, const char* tree, const char* friend_file,
                      const char* friend_tree, const char* variable, const char* weight,
                      const char* picture = "friend.pdf")
{
   TChain events(tree);
   events.Add(files);
   // Under an alias, since ROOT takes the `eff` of `eff.weight` for the branch and not the tree.
   events.AddFriend(TString("hepeff=") + friend_tree, friend_file);

   TCanvas canvas;
   const auto rows = events.Draw(variable, weight, "e");
   if (rows <= 0)
      throw std::runtime_error("nothing was drawn");
   canvas.SaveAs(picture);
   std::printf("%lld of %lld entries drawn, sum of weights %.6f\n", rows, events.GetEntries(),
               events.GetHistogram()->GetSumOfWeights());
}
