import shutil
import subprocess

import numpy as np
import pytest

from hepeff.eff.columns import input_rows
from hepeff.eff.export import to_cpp
from hepeff.errors import InputError

PROGRAM = """
#include <cstdio>
#include "model.hpp"
#include "model.hpp"
int main() {
  double x[mine::n_inputs], row[6 + mine::n_variations];
  while (std::fread(x, sizeof x, 1, stdin)) {
    const mine::Result result = mine::evaluate_array(x, row + 6);
    row[0] = result.eff, row[1] = result.eff_err, row[2] = result.weight, row[3] = result.status;
    row[4] = mine::efficiency_at(ARGUMENTS), row[5] = mine::evaluate_array(x, nullptr, false).eff;
    std::fwrite(row, sizeof row, 1, stdout);
  }
  std::fputs(mine::input_names[1], stderr);
}
"""
CASES = ["auto-veto", "auto-relative", "auto-decay", "mlp-veto", "xgboost", "paper", "legendre"]
CASES += ["auto-band", "paper-declared", "legendre-declared-relative"]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("case", CASES)
def test_the_compiled_header_equals_python(fitted, case, tmp_path):
    model, events = fitted(case)
    inputs = input_rows(events, model.variables, model.decay, "the events")
    arguments = ", ".join(f"x[{i}]" for i in range(len(inputs)))
    (tmp_path / "model.hpp").write_text(to_cpp(model, "mine"), encoding="ascii")
    (tmp_path / "main.cpp").write_text(PROGRAM.replace("ARGUMENTS", arguments))
    flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["g++", *flags, "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    run = subprocess.run([tmp_path / "main"], input=inputs.T.tobytes(), capture_output=True)

    found = np.frombuffer(run.stdout).reshape(inputs.shape[1], -1)
    python, smooth = model(events, variations=True), model(events, cross_fit=False).eff
    expected = np.c_[
        python.eff,
        python.eff_err,
        python.weight,
        python.status,
        python.eff,
        smooth,
        python.variations,
    ]
    exact = [0, 2, 3, 4, 5]
    np.testing.assert_allclose(found[:, exact], expected[:, exact], rtol=1e-8, atol=1e-11)
    # Python takes the variations in single precision, where sums of hundreds of terms lose 1e-5.
    np.testing.assert_allclose(found, expected, rtol=3e-5, atol=1e-11)
    assert run.stderr.decode() == [*model.variables, "K_E"][1]


def test_a_namespace_must_be_a_name(fitted):
    with pytest.raises(InputError, match="namespace"):
        to_cpp(fitted("legendre")[0], "a { int b; }")
