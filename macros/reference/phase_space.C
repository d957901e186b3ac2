// Writes data/phase_space/tgenphasespace.json: what ROOT's TGenPhaseSpace gives for the mass of
// every pair and triple of daughters, as weighted fractions in bins, with their errors.
//
//     root -l -b -q 'macros/reference/phase_space.C("data/phase_space/tgenphasespace.json")'
#include <fstream>
#include <vector>

#include "TGenPhaseSpace.h"
#include "TH1D.h"
#include "TRandom.h"

void write_decay(std::ostream &out, double parent, std::vector<double> masses, long events)
{
   const int n = masses.size(), bins = 12;
   double total = 0;
   for (double mass : masses) total += mass;

   std::vector<std::vector<int>> groups;
   std::vector<TH1D> histograms;
   for (int bits = 0; bits < (1 << n) - 1; ++bits) {
      std::vector<int> group;
      double threshold = 0;
      for (int i = 0; i < n; ++i)
         if (bits >> i & 1) group.push_back(i), threshold += masses[i];
      if (group.size() != 2 && group.size() != 3) continue;
      groups.push_back(group);
      histograms.emplace_back("", "", bins, threshold, threshold + parent - total);
   }

   TLorentzVector at_rest(0, 0, 0, parent);
   TGenPhaseSpace generator;
   generator.SetDecay(at_rest, n, masses.data());
   for (long event = 0; event < events; ++event) {
      const double weight = generator.Generate();
      for (size_t g = 0; g < groups.size(); ++g) {
         TLorentzVector sum;
         for (int i : groups[g]) sum += *generator.GetDecay(i);
         histograms[g].Fill(sum.M(), weight);
      }
   }

   auto list = [&](const char *key, int count, auto value) {
      out << '"' << key << "\": [";
      for (int i = 0; i < count; ++i) out << (i ? ", " : "") << value(i);
      out << ']';
   };
   out << "{\"parent\": " << parent << ", ";
   list("masses", n, [&](int i) { return masses[i]; });
   out << ", \"spectra\": [\n";
   for (size_t g = 0; g < groups.size(); ++g) {
      TH1D &h = histograms[g];
      h.Scale(1 / h.Integral());
      out << (g ? ",\n{" : "{");
      list("daughters", groups[g].size(), [&](int i) { return groups[g][i]; });
      out << ", ";
      list("range", 2, [&](int i) { return h.GetBinLowEdge(1 + i * bins); });
      out << ", ";
      list("fractions", bins, [&](int i) { return h.GetBinContent(i + 1); });
      out << ", ";
      list("errors", bins, [&](int i) { return h.GetBinError(i + 1); });
      out << '}';
   }
   out << "]}";
}

void phase_space(const char *path)
{
   TH1::AddDirectory(false);
   gRandom->SetSeed(1);
   std::ofstream out(path);
   out << "[\n";
   write_decay(out, 5.27966, {0.89555, 0.105658, 0.105658}, 2000000);
   out << ",\n";
   write_decay(out, 1.86484, {0.493677, 0.13957, 0.13957, 0.13957}, 2000000);
   out << ",\n";
   write_decay(out, 5.6196, {0.938272, 0.493677, 0.13957, 0.0, 1.77686}, 2000000);
   out << "\n]\n";
}
