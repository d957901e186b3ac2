// Stores what TTreeFormula makes of each expression in a list, for the tests to compare with.
//
//   root -l -b -q macros/root/ttreeformula_answers.C
//
// Writes JSON: for each expression, the list of its values in each of the first entries.

#include <TFile.h>
#include <TTree.h>
#include <TTreeFormula.h>

#include <cmath>
#include <fstream>
#include <iomanip>
#include <memory>
#include <string>

void ttreeformula_answers(const char* list = "data/ttreeformula/expressions.txt",
                          const char* output = "data/ttreeformula/answers.json",
                          const char* input = "data/events/tth_reco.root", int entries = 16)
{
   std::unique_ptr<TFile> file(TFile::Open(input));
   auto tree = file->Get<TTree>("Events");
   std::ifstream expressions(list);
   std::ofstream json(output);
   json << std::setprecision(15) << "{";
   const char* separator = "\n";
   for (std::string text; std::getline(expressions, text);) {
      TTreeFormula formula("formula", text.c_str(), tree);
      if (formula.GetNdim() == 0)
         continue; // ROOT has printed why it cannot parse it
      json << separator << std::quoted(text) << ": [";
      separator = ",\n";
      for (int entry = 0; entry < entries; ++entry) {
         tree->GetEntry(entry);
         json << (entry ? ",[" : "[");
         for (int i = 0, n = formula.GetNdata(); i < n; ++i) {
            const double value = formula.EvalInstance(i);
            json << (i ? "," : "");
            if (std::isfinite(value))
               json << value;
            else
               json << "null";
         }
         json << "]";
      }
      json << "]";
   }
   json << "\n}\n";
}
