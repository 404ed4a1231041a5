"""The built site, as a browser shows it on a phone."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest

SITE = Path(__file__).parents[3] / "docs" / "_build" / "html"
PAGES = sorted(
    path.relative_to(SITE).as_posix()
    for path in SITE.rglob("*.html")
    if not path.relative_to(SITE).parts[0].startswith("_")
)
pytestmark = pytest.mark.skipif(not PAGES, reason="needs the built site")

#: Lists what a reader cannot see whole. A formula may shrink to fit, but only so far.
FAULTS = """async () => {
  await window.MathJax?.startup.promise;
  for (const box of document.querySelectorAll(".solution")) box.classList.remove("toggle-hidden");
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const faults = [], edge = document.querySelector("article").getBoundingClientRect().right + 1;
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");

  if (document.querySelector(".math:not(:has(svg))")) faults.push("a formula is not typeset");
  for (const formula of window.MathJax?.startup.document.math ?? []) {
    const svg = formula.typesetRoot.querySelector("svg"), box = svg.getBoundingClientRect();
    const share = box.width / svg.width.baseVal.value;
    if (svg.querySelector("[data-mjx-error], [fill=red]")) faults.push(`bad TeX: ${formula.math}`);
    if (box.right > edge && !svg.closest(".scrolls")) faults.push(`cut: ${formula.math}`);
    if (share < 0.8) faults.push(`shrunk to ${share.toFixed(2)}: ${formula.math}`);
  }
  for (const table of document.querySelectorAll("article table:not([class*=index])")) {
    const box = table.closest(".table-wrapper, .text_html, article");
    const first = table.rows[0].cells[0];
    const name = table.rows[0].innerText.replace(/\\s+/g, " "), at = first.getBoundingClientRect();
    const toggledWidth = () => (box.classList.toggle("scrolls"), box.scrollWidth);
    if (toggledWidth() !== toggledWidth()) faults.push(`the hint changes the width: ${name}`);
    if ([...table.querySelectorAll("p")].some((p) => p.scrollWidth > p.clientWidth + 1))
      faults.push(`a cell spills over: ${name}`);
    if (box.scrollWidth <= box.clientWidth + 1) continue;
    box.scrollBy({ left: 9999, behavior: "instant" });
    if (!/Scroll/.test(getComputedStyle(box, "::before").content)) faults.push(`no hint: ${name}`);
    if (first.getBoundingClientRect().left < at.left - 5) faults.push(`not pinned: ${name}`);
    if (at.width > 0.6 * box.clientWidth) faults.push(`first column too wide: ${name}`);
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def site():
    handler = functools.partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_no_formula_or_table_is_cut_on_a_phone(page, site):
    page.set_viewport_size({"width": 390, "height": 844})
    faults = []
    for name in PAGES:
        page.goto(f"{site}/{name}")
        faults += [f"{name}: {fault}" for fault in page.evaluate(FAULTS)]
    assert not faults, "\n".join(faults)


def search(page, site, words):
    page.goto(f"{site}/search.html?q={words}")
    page.get_by_text(re.compile("Search finished|did not match")).wait_for()
    page.wait_for_load_state("networkidle")
    return page.locator("ul.search")


def test_a_search_for_dissimilarity_finds_where_to_start(page, site):
    links = search(page, site, "dissimilarity").locator("li > a").all()
    found = {urldefrag(link.get_attribute("href")).url for link in links}
    assert {"walkthrough.html", "matrices.html", "tutorials/5-similarities.html"} <= found


@pytest.mark.parametrize("command", ["fit", "predict", "compare", "cluster", "map"])
def test_a_search_for_a_command_lists_its_section_first(page, site, command):
    links = search(page, site, f"kvq-ref {command}").locator("li > a").all()
    found = [link.get_attribute("href") for link in links]
    assert found[0] == f"cli.html#kvq-ref-{command}"
    assert found.count(found[0]) == 1


@pytest.mark.parametrize("flag", ["--out", "--kind", "--width"])
def test_a_search_for_a_flag_shows_where_it_is_described(page, site, flag):
    first = search(page, site, flag).locator("li").first
    assert first.locator("> a").get_attribute("href").startswith("cli.html#")
    assert flag in first.locator(".context").inner_text()


def test_search_excerpts_show_formulas_and_no_markup(page, site):
    results = search(page, site, "residual")
    assert results.locator(".context mjx-container").count() > 0
    assert not re.search(r"\\[(\[a-z]|:math:|>>>", results.inner_text())


@functools.cache
def html(path):
    return path.read_text(encoding="utf-8")


def test_every_link_within_the_site_has_its_target():
    broken = []
    for path in [*map(SITE.joinpath, PAGES), *SITE.glob("_modules/**/*.html")]:
        for link in set(re.findall(r'<(?:a|img) [^>]*?(?:href|src)="([^":]*)"', html(path))):
            file, anchor = map(unquote, urldefrag(link))
            target = (path.parent / file).resolve() if file else path
            if not target.exists() or (anchor and f'id="{anchor}"' not in html(target)):
                broken.append(f"{path.relative_to(SITE)}: {link}")
    assert not broken, "\n".join(broken)


def test_no_two_pages_share_a_title():
    titles = [re.search(r"<title>(?:\d\. )?(.*)</title>", html(SITE / name))[1] for name in PAGES]
    assert [title for title in titles if titles.count(title) > 1] == []


def test_no_page_shows_the_markup_of_a_docstring():
    assert [name for name in PAGES if re.search(r":math:|\.\. math::", html(SITE / name))] == []
