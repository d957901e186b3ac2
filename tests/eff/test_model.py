import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff import eff
from hepeff.errors import InputError, OutputError


@pytest.mark.parametrize("method", eff.METHODS)
def test_a_saved_model_gives_the_same_bits(toy, tmp_path, method):
    model = toy.model(method)
    model.save(tmp_path / "model.json")
    events = toy.samples(8000)[1]
    for again in (eff.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert again == model
        np.testing.assert_array_equal(again(events).eff, model(events).eff)
        np.testing.assert_array_equal(again(events).eff_err, model(events).eff_err)


def test_the_first_version_of_the_format_still_opens(data_dir):
    model = eff.load(data_dir / "efficiency/model_v1.json")
    expected = json.loads((data_dir / "efficiency/model_v1_values.json").read_text())
    prediction = model(expected)
    for name in ("eff", "eff_err", "status"):
        np.testing.assert_allclose(getattr(prediction, name), expected[name], rtol=1e-9)


def test_variations_add_up_to_the_error(toy):
    prediction = toy.model()(toy.probes(), variations=True)
    assert prediction.variations.shape == (1000, toy.model().n_variations)
    shifts = prediction.variations - prediction.eff[:, None]
    np.testing.assert_allclose(np.linalg.norm(shifts, axis=1), prediction.eff_err, rtol=0.08)
    with pytest.raises(InputError, match="variations=True"):
        toy.model()(toy.probes()).total()


def test_having_seen_an_event_does_not_bias_it(toy):
    def shift(model, events, **options):
        return np.mean(np.log(model(events, **options).eff.clip(0.1) / toy.efficiency(events)))

    fresh, smooth, cross_fitted = toy.samples(20_000, seed=100)[1], [], []
    for seed in range(6):
        original, seen = toy.samples(3000, seed)
        model = eff.fit(original, seen, variables=toy.variables, method="xgboost")
        smooth.append(shift(model, seen, cross_fit=False) - shift(model, fresh))
        cross_fitted.append(shift(model, seen) - shift(model, fresh))
    assert np.mean(smooth) > 0.004
    assert abs(np.mean(cross_fitted)) < 0.5 * np.mean(smooth)


def test_no_events_give_no_rows(toy):
    assert toy.model()({"x": [], "y": []}).eff.shape == (0,)


def test_names_stay_text_in_a_notebook():
    model = eff.fit({"<b>": np.arange(50.0)}, passed=np.arange(50) % 2, variables=["<b>"])
    assert "&lt;b&gt;" in model._repr_html_()
    assert "<b>" not in model._repr_html_()
    assert len(repr(model)) < 100


def test_a_failed_save_says_why(toy, tmp_path):
    (tmp_path / "a_file").touch()
    with pytest.raises(OutputError, match="a_file"):
        toy.model().save(tmp_path / "a_file" / "model.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "not valid JSON"),
        (b"\x80\x04pickle", "not valid JSON"),
        (b'{"closure": 1}', "not a model.json"),
        (b'{"format": "hepeff.eff", "version": 3}', "upgrade hepeff"),
        (b'{"format": "hepeff.eff"}', "method: Field required"),
        (b"[" * 5000, "recursion limit"),
        (b"[" * 10**6, "beyond the limits"),
        (b"[" + b"0," * 4_000_000 + b"0]", "beyond the limits"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "model.json").write_bytes(text)
    with pytest.raises(InputError, match=f"model.json.*{message}"):
        eff.load(tmp_path / "model.json")


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-2, 40)
    | st.floats()
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(data=st.data(), method=st.sampled_from(["auto", "xgboost", "legendre"]))
def test_a_damaged_model_is_refused_or_works(toy, tmp_path_factory, data, method):
    document = node = json.loads(toy.model(method).to_json())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    if data.draw(st.booleans()):
        node[key] = data.draw(JUNK)
    else:
        del node[key]
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    try:
        model = eff.load(path)
    except InputError:
        return
    prediction = model(dict.fromkeys(model.variables, (0.3, np.nan)), variations=True)
    assert np.isfinite(prediction.weight).all()
