// Computes the efficiency inside RDataFrame with the exported header, and compares it with the
// friend tree. The model is one of the five masses of `hepeff generate d0`:
//
//   hepeff eff export fit/model.json --format cpp -o efficiency.hpp
//   ROOT_INCLUDE_PATH=. root -l -b -q 'rdataframe_with_header.C("d0/selected.root", "eff.root")'

#include "efficiency.hpp"

#include <ROOT/RDataFrame.hxx>
#include <TChain.h>

#include <cstdio>

void rdataframe_with_header(const char* file, const char* friend_file)
{
   TChain events("events");
   events.Add(file);
   events.AddFriend("applied=eff", friend_file);

   auto frame = ROOT::RDataFrame(events)
                   .Define("w", "hepeff::weight_at(m12, m23, m34, m123, m234)")
                   .Define("difference", "std::abs(w - applied.weight)");
   auto corrected = frame.Histo1D("m12", "w");
   auto largest = frame.Max("difference");
   std::printf("corrected yield %.6f, largest difference from the friend tree %.1e\n",
               corrected->GetSumOfWeights(), *largest);
}
