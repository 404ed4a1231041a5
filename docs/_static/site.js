// Mark what is wider than its box, so that the style sheet can say that it scrolls.
addEventListener("DOMContentLoaded", () => {
  for (const content of document.querySelectorAll("article table, article pre")) {
    const box = content.closest(".table-wrapper, .text_html, .highlight-text pre, .output pre");
    if (!box) continue;
    const observer = new ResizeObserver(() =>
      box.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 1),
    );
    observer.observe(box);
    observer.observe(content);
  }
});

// Sphinx cuts a search excerpt from a page's raw text, through code and TeX. Show a paragraph.
addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  Search.makeSearchSummary = (html, keywords, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    const part = page.getElementById(anchor.slice(1))?.closest("section, dl");
    const paragraphs = [...(part ?? page.querySelector("[role=main]")).querySelectorAll("p")];
    const words = [...keywords, new URLSearchParams(location.search).get("q").trim().toLowerCase()];
    const matches = (p) => words.filter((word) => p.textContent.toLowerCase().includes(word));
    const [best] = paragraphs.sort((a, b) => matches(b).length - matches(a).length);

    const summary = Object.assign(document.createElement("p"), { className: "context" });
    const pieces = (best?.textContent ?? "").split(/\\\((.*?)\\\)/s); // text, TeX, text, ...
    const typeset = (tex) => MathJax.tex2svg(tex, { display: false });
    summary.append(...pieces.map((piece, place) => (place % 2 ? typeset(piece) : piece)));
    return summary;
  };
});

// A hit in the index bears only its page's title. Add its section's, as a hit in a heading has.
// The search starts on the document's event, which comes before the window's.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Scorer === "undefined") return;
  Scorer.score = (result) => {
    const [page, title, anchor, , score, , kind] = result;
    if (kind !== "index") return score;
    const isHere = ([file, id]) => Search._index.docnames[file] === page && `#${id}` === anchor;
    const found = Object.entries(Search._index.alltitles).find(([, places]) => places.some(isHere));
    if (found && found[0] !== title) result[1] = `${title} > ${found[0]}`;
    return score;
  };
});
