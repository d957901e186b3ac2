from html.parser import HTMLParser

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

from hepeff.errors import InputError
from hepeff.plot import Plot, Section, Style, Table, Verdict, render_report
from hepeff.plot.style import STYLES, plain_text

AWKWARD_TEXT = r'<b>Sum$(x<1) "q" $\nosuch */'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)


def draw(figure):
    ax = figure.subplots()
    ax.plot([0, 1], [0, 1])
    ax.set_xlabel(plain_text(AWKWARD_TEXT) + r" $q^2$")


def test_text_stays_text_and_the_page_needs_no_other_file():
    text = AWKWARD_TEXT
    inner = Section(text, [Table([[text, text]]), Table([[text]], [text])], folded=True)
    section = Section(text, [text, Verdict(text, text), Plot("line", draw, text), inner])
    page = Page(render_report(text, [section], Style(label=text)).html)
    assert page.text.count(text) == 12
    assert "b" not in [tag for tag, _ in page.tags]
    (source,) = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert source.startswith("data:image/png;base64,")


@pytest.mark.parametrize("name", STYLES)
def test_styles_give_png_and_pdf_and_leave_matplotlib_as_it_was(name):
    before = mpl.rcParams.copy()
    report = render_report("", [Section("", [Plot("line", draw)])], Style(name), ["pdf", "png"])
    assert report.figures["line.pdf"].startswith(b"%PDF")
    assert report.figures["line.png"].startswith(b"\x89PNG")
    assert dict.__eq__(mpl.rcParams, before)
    assert not plt.get_fignums()


def test_a_misspelt_style_gets_the_nearest_one():
    with pytest.raises(InputError, match="did you mean 'LHCb'"):
        Style("lhcb")
