// Draws the sections of report/sections.py. Strings reach the page only as text nodes.

const readBlock = (id) => JSON.parse(document.getElementById(id).textContent);
const data = readBlock("data");
// Other scripts add to these: by a section's key, what draws its plots; and what runs once all is drawn.
const painters = {};
const whenDrawn = [];

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function swatch(colour) {
  const node = element("span", { className: "swatch" });
  node.style.background = colour;
  return node;
}

// Plotly reads a few HTML tags in its labels.
const plotText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const AXIS = { automargin: true, gridcolor: "#eceff3", zeroline: false, title: { standoff: 8 } };
const TEMPLATE = {
  layout: {
    colorway: data.palette,
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" },
    margin: { l: 64, r: 16, t: 28, b: 44 },
    hoverlabel: { namelength: -1 },
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
const CONFIG = {
  responsive: true,
  displaylogo: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

function plot(node, traces, layout, config = {}) {
  const height = layout.height ?? 340;
  node.style.height = `${height}px`;
  return Plotly.react(node, traces, { template: TEMPLATE, ...layout, height }, { ...CONFIG, ...config });
}

function drawTable({ columns, align, rows, colours }) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell, i) => element(tag, { className: align[i] }, cell)));
  const lines = rows.map((cells) => line("td", cells));
  colours.forEach((colour, i) => lines[i].firstChild.prepend(swatch(colour)));
  if (columns.some(Boolean)) lines.unshift(line("th", columns));
  return element("div", { className: "scroll" }, element("table", {}, ...lines));
}

// Returns the place for the section's plots.
function drawText(section, parent) {
  const plots = element("div");
  const node = element(
    "section",
    { id: section.key ?? "", className: section.half ? "half" : "" },
    element("h2", {}, section.title),
    ...section.lines.map((line) => element("p", {}, line)),
    ...section.tables.map(drawTable),
    plots,
    ...section.notes.map((note) => element("p", { className: "note" }, note)),
    ...section.commands.map((command) => element("pre", {}, command)),
  );
  parent.append(node);
  return plots;
}

const addDiv = (parent, className = "") => parent.appendChild(element("div", { className }));

async function start() {
  const main = document.querySelector("main");
  document.title = data.title;
  main.append(element("h1", {}, data.title));
  const places = data.sections.map((section) => drawText(section, main));
  const library = await unpack(document.getElementById("plotly").textContent).text();
  document.head.append(element("script", { textContent: library }));
  for (const [i, section] of data.sections.entries()) {
    for (const figure of section.figures) await plot(addDiv(places[i]), figure.data, figure.layout ?? {});
    await painters[section.key]?.(places[i]);
  }
  whenDrawn.forEach((step) => step());
  document.body.dataset.drawn = "true";
}
