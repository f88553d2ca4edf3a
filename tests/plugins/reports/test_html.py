import html
import json
import os
import re
import shutil
import subprocess

import pytest

import lexigraft
from commands import ESTONIAN, base_json
from lexigraft import Tokenizer
from lexigraft_text.post_processors import TemplateProcessing

MARKUP = ['<script>document.title="x"</script>', '"><img src=x>', "</div>&amp;", "\x1b\u202e"]


@pytest.fixture(scope="module")
def report():
    old = Tokenizer.from_str(base_json())
    new = lexigraft.extend(old, ESTONIAN, new_tokens=40, min_frequency=1).with_tokens(MARKUP)
    return lexigraft.compare(old, new, [" ".join(MARKUP), *ESTONIAN], examples=5)


def spans(markup):
    return [html.unescape(text) for text in re.findall(r'<span class="token[^>]*>([^<]*)</span>', markup)]


def test_token_text_is_escaped_in_every_form(report):
    for markup in (report.to_html(), report._repr_html_()):
        assert not re.search("<script|<img|\x1b|\u202e", markup)
        assert {*MARKUP[:3], "\\x1b\\u202e"} <= set(spans(markup))
    assert not re.search("[\x1b\u202e]", str(report))


def test_a_notebook_shows_an_encoding_as_spans_of_its_text():
    tokenizer = Tokenizer.from_str(base_json()).replace(post_processor=TemplateProcessing("$A", "$A <eos> $B"))
    markup = tokenizer.encode("é<", " dog")._repr_html_()
    assert spans(markup) == ["é", "<", "<eos>", " dog"]
    assert "5 tokens" in markup
    assert spans(tokenizer.encode(["<", "a"], is_pretokenized=True)._repr_html_()) == ["<", "a"]
    assert len(spans(tokenizer.encode("z" * 9000)._repr_html_())) == 2000


# The page allows no script, so another page measures it in a frame.
PROBE = """<iframe src="report.html" width="420" height="900"></iframe><pre></pre><script>
onload = () => {
  const view = frames[0], page = view.document, all = query => [...page.querySelectorAll(query)];
  const line = page.querySelector("polyline, rect").getBoundingClientRect();
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    foreign: all("script, img, link, [src], [href]").length,
    tokens: all(".token").map(token => token.textContent),
    colours: [...new Set(all(".token").map(token => view.getComputedStyle(token).backgroundColor))],
    plot: [line.width, line.height],
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["comparison", "evaluation"])
def test_the_page_in_a_browser(report, kind, tmp_path):
    if kind == "evaluation":
        new = lexigraft.fold(Tokenizer.from_str(base_json()), ["rebane"]).with_tokens(MARKUP)
        text = "".join(MARKUP) + " rebane"
        report = lexigraft.evaluate({MARKUP[0]: new}, {MARKUP[1]: [text], "et": ESTONIAN}, sample=text)
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium or Chrome")
    assert browser, "CI needs Chromium or Chrome"
    report.save(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([browser, *flags, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=180).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.decode())[1]))
    assert (seen["title"], seen["foreign"], seen["overflow"]) == (f"Tokenizer {kind}", 0, 0)
    assert {*MARKUP[:3], " rebane"} <= set(seen["tokens"])
    assert len(seen["colours"]) == 4
    assert min(seen["plot"]) > (80 if kind == "comparison" else 5)
