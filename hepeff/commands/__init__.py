"""Every command as a Python function, with the same options under the same names.

`hepeff eff fit --original gen.root --vars q2,phi -o fit` is
`eff_fit(original="gen.root", vars=["q2", "phi"], output="fit")`. A value is the text that one would
type, or a number, list or dict. A function writes what its command writes, and returns the result.

To add an option, add a field to the command's description in `options.py` of its group, and use it
in the command's action. To add a command, list its description and its action here.
"""

from hepeff.commands import options as _general
from hepeff.commands.eff import options as _eff
from hepeff.commands.eff import result_options as _results
from hepeff.commands.function import COMMANDS, command
from hepeff.commands.mem import options as _mem
from hepeff.commands.mem import result_options as _mem_results
from hepeff.commands.reweight import options as _reweight

GROUPS = {
    "eff": "Fit, test, apply and export an efficiency in many dimensions.",
    "reweight": "Give a simulation the distribution of the data, which may be sWeighted.",
    "mem": "The matrix-element method: weigh events under hypotheses.",
}

demo = command("demo", _general.Demo, "demonstration:demo")
generate = command("generate", _general.Generate, "generation:generate")
eff_fit = command("eff fit", _eff.Fit, "eff.fit:fit")
eff_closure = command("eff closure", _eff.Closure, "eff.fit:closure")
eff_apply = command("eff apply", _eff.Apply, "eff.apply:apply")
eff_export = command("eff export", _eff.Export, "eff.export:export_model")
eff_yield = command("eff yield", _results.Yield, "eff.estimates:corrected_yield")
eff_average = command("eff average", _results.Average, "eff.estimates:average")
eff_ratio = command("eff ratio", _results.Ratio, "eff.estimates:ratio")
eff_generator_cut = command(
    "eff generator-cut", _results.GeneratorCut, "eff.estimates:generator_cut"
)
eff_integrals = command("eff integrals", _results.Integrals, "eff.estimates:integrals")
eff_legendre = command("eff legendre", _results.Legendre, "eff.estimates:legendre")
reweight_fit = command("reweight fit", _reweight.Fit, "reweight.actions:fit")
reweight_apply = command("reweight apply", _reweight.Apply, "reweight.actions:apply")
mem_run = command("mem run", _mem.Run, "mem.run:run")
mem_report = command("mem report", _mem.Report, "mem.report:report")
mem_scan = command("mem scan", _mem.Scan, "mem.scan:scan")
mem_describe = command("mem describe", _mem.Describe, "mem.physics:describe")
mem_fit_transfer = command("mem fit-transfer", _mem.FitTransfer, "mem.transfer:fit_transfer")
mem_cross_section = command("mem cross-section", _mem.CrossSection, "mem.rates:cross_section")
mem_likelihood = command("mem likelihood", _mem_results.Likelihood, "mem.likelihood:likelihood")
mem_train = command("mem train", _mem_results.Train, "mem.classify:train")
mem_score = command("mem score", _mem_results.Score, "mem.classify:score")
mem_templates = command("mem templates", _mem_results.Templates, "mem.templates:templates")
merge = command("merge", _general.Merge, "merging:merge")

__all__ = [each.function.__name__ for each in COMMANDS.values()]
