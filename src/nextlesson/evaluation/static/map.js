// Titles are only ever set through textContent, so they stay text.
const points = JSON.parse(document.getElementById("points").textContent);
const [map, search, heading, list] = ["map", "search", "picked", "found"].map((id) => document.getElementById(id));
const MOST_LISTED = 10;

const dots = points.map((point, number) => {
  const dot = map.appendChild(document.createElementNS(map.namespaceURI, "circle"));
  dot.setAttribute("cx", 14 + 612 * point.x);
  dot.setAttribute("cy", 14 + 452 * point.y);
  dot.setAttribute("r", 2.5 + 7 * point.size);
  dot.appendChild(document.createElementNS(map.namespaceURI, "title")).textContent = point.title;
  dot.addEventListener("click", () => pick(number));
  return dot;
});

function show(title, entries, { picked = -1, narrowed = true } = {}) {
  const lit = new Set(entries.map(([number]) => number));
  map.classList.toggle("narrowed", narrowed);
  dots.forEach((dot, number) => dot.setAttribute("class", number === picked ? "picked" : lit.has(number) ? "lit" : ""));
  heading.textContent = title;
  list.replaceChildren(...entries.slice(0, MOST_LISTED).map(([number, cosine]) => {
    const entry = document.createElement("li");
    const button = entry.appendChild(document.createElement("button"));
    button.textContent = points[number].title + (cosine === undefined ? "" : ` (${cosine.toFixed(2)})`);
    button.addEventListener("click", () => pick(number));
    return entry;
  }));
}

function pick(number) {
  show(`Nearest to “${points[number].title}”`, points[number].neighbours, { picked: number });
}

function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = points.flatMap(({ title }, number) => (words.every((word) => title.toLowerCase().includes(word)) ? [[number]] : []));
  show(words.length ? `${matches.length} found` : "Most taken", matches, { narrowed: words.length > 0 });
}

search.addEventListener("input", find);
find();
