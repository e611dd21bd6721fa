// What the plots of a run's report share.

const ARRAYS = { float32: Float32Array, uint16: Uint16Array };

// The counterpart of report/columns.py.
async function unpackColumns(id) {
  const { columns, bytes, ...rest } = readBlock(id);
  const buffer = await unpack(bytes).arrayBuffer();
  let at = 0;
  for (const [name, [type, size]] of Object.entries(columns)) {
    rest[name] = new ARRAYS[type](buffer.slice(at, (at += size)));
  }
  return rest;
}

const windows = await Promise.all(data.windows.map(async (w, i) => ({ ...w, ...(await unpackColumns(`window-${i}`)) })));

// What the reader has chosen. It outlives the page's own reloads.
const view = history.state ?? {};

const clusterColour = (id) => (id ? (data.clusterColours[id] ?? data.colours.minor) : data.colours.noise);
const clusterName = (id) => (id ? `Cluster ${id}` : "No cluster");
const legendName = (id) => (clusterColour(id) === data.colours.minor ? "Small clusters" : clusterName(id));
const clusterWithCode = (id) => clusterName(id) + (data.clusters[id] ? ` at ${data.clusters[id]}` : "");

function scaled(value, units) {
  const [name, factor] = units.findLast(([, size]) => Math.abs(value) >= size) ?? units[0];
  return `${Number((value / factor).toPrecision(3))} ${name}`;
}
const formatTime = (seconds) => scaled(seconds, [["ns", 1e-9], ["µs", 1e-6], ["ms", 1e-3], ["s", 1]]);
const formatSize = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"].map((name, i) => [name, 1000 ** i]));

function formatSpan(start, end) {
  const digits = Math.min(Math.max(Math.ceil(-Math.log10((end - start) / 2)), 1), 6);
  return `${start.toFixed(digits)}-${end.toFixed(digits)} s`;
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

// An axis of ranks, with ticks on whole numbers only.
function rankAxis(title) {
  const dtick = 2 ** Math.max(0, Math.ceil(Math.log2(data.ranks / (data.ranks > 1000 ? 4 : 8))));
  return { title: { text: title }, tick0: 0, dtick, tickformat: "d", showgrid: false };
}

const button = (label, title, onclick) => element("button", { title, ariaLabel: title, onclick }, label);
const addNote = (parent, text = "") => parent.appendChild(element("p", { className: "note" }, text));
const legendEntry = (colour, name) => element("span", {}, swatch(colour), name);
