// Draws the sections of report/sections.py, and the menu that leads to them.

// Other scripts add to this, by a section's key. Given the place for the section's plots, a painter sets up what
// lasts, and returns the function that draws the present data there.
const painters = {};
// Runs before the plots are drawn, for what they need beyond the data.
let prepare = async () => {};

const [main, menu] = ["main", "nav"].map((tag) => document.querySelector(tag));
let sections = new Map();

// A line that the terminal shows as an item of a list keeps its number or dash in the margin.
function drawLine(line) {
  const [, mark, text] = line.match(/^(?:(\d+\.|-) )?(.*)$/s);
  const node = element("p", { className: mark ? "item" : "" }, text);
  if (mark) node.dataset.mark = mark === "-" ? "•" : mark;
  return node;
}

// One section on the page. Its nodes last, so that drawing it again keeps the reader's zoom and selection.
class SectionView {
  constructor(key) {
    [this.heading, this.guide] = [element("h2"), element("p", { className: "note guide" })];
    [this.above, this.below] = [element("div", { className: "text" }), element("div")];
    this.plots = element("div", { id: `${key}-plots`, className: "plots" });
    this.node = element("section", { id: key }, this.heading, this.guide, this.above, this.plots, this.below);
    this.figures = [];
  }

  drawText(section) {
    const text = JSON.stringify(section);
    if (text === this.text) return;
    this.text = text;
    this.node.className = section.half ? "half" : "";
    [this.heading.textContent, this.guide.textContent] = [section.title, section.guide ?? ""];
    const tables = section.tables.filter(({ rows }) => rows.length);
    this.above.replaceChildren(...section.lines.map(drawLine), ...tables.flatMap((table) => drawTable(table, section.title)));
    this.below.replaceChildren(
      ...section.notes.map((note) => element("p", { className: "note" }, note)),
      ...section.commands.map((command) => element("pre", {}, command)),
    );
  }

  async drawPlots(section) {
    for (const [i, figure] of section.figures.entries()) {
      await (this.figures[i] ??= new Plot(this.plots, `${this.node.id} ${i}`)).show(() => figure);
    }
    this.paint ??= painters[section.key]?.(this.plots);
    await this.paint?.();
  }
}

let statusOf = () => data.status;

function drawHeading() {
  document.title = `onlinetrace: ${data.title.replace(/^onlinetrace:? /, "")}`;
  const texts = { title: data.title, command: data.command, status: statusOf() };
  for (const [name, text] of Object.entries(texts)) document.getElementById(name).textContent = text ?? "";
  const links = JSON.stringify(data.menu ?? []);
  if (menu.dataset.links === links) return;
  menu.dataset.links = links;
  menu.replaceChildren(...(data.menu ?? []).map(({ key, link }) => element("a", { href: `#${key}` }, link)));
}

function drawText() {
  drawHeading();
  const before = sections;
  const keys = data.sections.map((section, i) => section.key ?? `section-${i}`);
  sections = new Map(keys.map((key) => [key, before.get(key) ?? new SectionView(key)]));
  for (const [key, { node }] of before) if (!sections.has(key)) node.remove();
  let previous = main.firstElementChild;
  for (const [i, section] of [...sections.values()].entries()) {
    section.drawText(data.sections[i]);
    if (previous.nextElementSibling !== section.node) previous.after(section.node);
    previous = section.node;
  }
}

// The text comes first, since it needs nothing more.
async function draw(latest) {
  data = latest;
  await inPlace(drawText);
  if (!window.Plotly) {
    const library = await unpack(document.getElementById("plotly").textContent).text();
    document.head.append(element("script", { textContent: library }));
  }
  await prepare();
  for (const [i, section] of [...sections.values()].entries()) await inPlace(() => section.drawPlots(data.sections[i]));
  if (!("drawn" in document.body.dataset)) returnToPlace();
  document.body.dataset.drawn = data.updated ?? "";
}

let drawnWidth = main.clientWidth;

function refit() {
  drawnWidth = main.clientWidth;
  renderPictures();
}

// A browser prints without running scripts again, so the plots get the paper's width and colours beforehand.
function fitPaper(printing) {
  if (printing === document.documentElement.classList.contains("printing")) return;
  document.documentElement.classList.toggle("printing", printing);
  refit();
}

new ResizeObserver(() => requestAnimationFrame(() => main.clientWidth === drawnWidth || refit())).observe(main);
matchMedia("(prefers-color-scheme: dark)").onchange = refit;
addEventListener("beforeprint", () => fitPaper(true));
addEventListener("afterprint", () => fitPaper(false));
