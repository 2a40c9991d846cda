"""The report as text, in a notebook and as a page."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV

from widemargin import SVC, SVR, OneClassSVM, explain
from widemargin.explanation.page import render_page

LABELS = ["<b>", "=1+1", "$x$", "_a & {{7*7}}", r"$\bad{$"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def pictures(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        images = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]
        return [[text.text for text in ElementTree.fromstring(image).findall(".//{*}text")] for image in images]


def blobs(labels, width=2):
    X, y = make_blobs(20 * len(labels), width, centers=len(labels), cluster_std=5, random_state=0)
    return X, np.array(labels)[y]


def test_the_printed_report():
    X, y = np.array([[-5, -2, -1.5, 1, -1, 1.5, 2, 5]]).T, list("aaaabbbb")
    lines = [line.split() for line in str(explain(SVC(kernel="linear", C=0.2).fit(X, y), X, y)).splitlines()]
    assert " ".join(lines[0]) == "SVC (linear kernel, C = 0.2) with 6 support vectors"
    for start in (["misclassified", "2", "25.0%"], ["margin", "2"], ["primal", "0.825"], ["3", "a", "0.5", "1", "1.5"]):
        assert any(line[: len(start)] == start for line in lines), start


def test_many_classes_print_briefly():
    X, y = blobs(range(12))
    text = str(explain(SVC().fit(X, y), X, y))
    assert "The 10 hardest of 66 pairs" in text
    assert len(text.splitlines()) < 45


def test_labels_stay_text_in_a_notebook():
    X, y = blobs(LABELS)
    X = pd.DataFrame(X * [1, 1000], columns=["a", "<i>"], index=[f"<u>{i}" for i in range(len(X))])
    parsed = Parsed(explain(SVC().fit(X, y), X, y)._repr_html_())
    assert not {"b", "i", "u"} & {tag for tag, _ in parsed.tags}
    assert all(label in "".join(parsed.texts) for label in [*LABELS, "<i>", "<u>"])
    assert {"tex2jax_ignore", "mathjax_ignore"} <= set(parsed.tags[0][1]["class"].split())


def test_labels_stay_text_in_a_page():
    X, y = blobs(LABELS)
    names = ["</svg><script>", "$y$"]
    parsed = Parsed(render_page(SVC().fit(X, y), X, y, title="</title><i>", feature_names=names, target_name="<u>"))
    assert not {"b", "i", "u", "script"} & {tag for tag, _ in parsed.tags}
    assert parsed.texts.count("</title><i>") == 2
    assert "<u>" in parsed.texts
    assert set(LABELS + names) <= set(parsed.pictures[0])


@pytest.mark.filterwarnings("error")
def test_control_characters_and_other_scripts():
    X, y = blobs(["\x1b[2J", "企鹅\n"], width=3)
    model = SVC(C=0.01).fit(X, y)
    assert "\x1b" not in str(explain(model, X, y))
    assert {r"\x1b[2J", r"企鹅\n"} <= set(Parsed(render_page(model, X, y, title="t")).pictures[0])


@pytest.mark.parametrize(
    ("model", "classes", "pictures"),
    [(SVC(), 4, 4), (SVR(), 4, 2), (OneClassSVM(), 1, 2), (GridSearchCV(SVC(), {"C": [1, 10]}, cv=2), 2, 3)],
)
def test_a_page_needs_no_other_file(model, classes, pictures):
    X, y = blobs(range(classes), width=4)
    parsed = Parsed(render_page(model.fit(X, y), X, y, title="t"))
    links = [value for _, attributes in parsed.tags for name, value in attributes.items() if name in ("src", "href")]
    assert len(parsed.pictures) == len(links) == pictures
