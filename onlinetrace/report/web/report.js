// What the plots of a run's report share.

const ARRAYS = { f: Float32Array, H: Uint16Array };
const blocks = new Map();
// A live page looks elsewhere.
let findBlock = readBlock;
// A live page says when its job has fallen silent. A copy is of the past in any case.
let isSilent = false;
statusOf = () => (data.state === "running" && (isSilent || findBlock === readBlock) ? data.pastStatus : data.status);
let windows = [];
let stretches = [];

// The counterpart of report/blocks.py.
async function loadBlock(name) {
  if (blocks.has(name)) return blocks.get(name);
  const { columns, bytes, ...block } = await findBlock(name);
  const buffer = await unpack(bytes).arrayBuffer();
  let at = 0;
  for (const [column, [type, size]] of Object.entries(columns)) {
    block[column] = new ARRAYS[type](buffer.slice(at, (at += size)));
  }
  blocks.set(name, block);
  return block;
}

const busyTime = (w) => w.compute + w.mpi;
// The time that a window holds, over the time that its ranks had.
const fullness = (w) => busyTime(w) / (data.ranks * (w.end - w.start));

// A burst or call counts in the window in which it ends. One that began earlier leaves those before it short of time,
// so they are drawn as one stretch with it. The last window's loads stand for the stretch.
function joinWindows(all) {
  const joined = [];
  for (let stretch of all) {
    const owes = (before) => busyTime(stretch) && (!busyTime(before) || (fullness(stretch) > 1.05 && fullness(before) < 0.9));
    while (joined.length && owes(joined.at(-1))) {
      const { start, compute, mpi, clusters } = joined.pop();
      stretch = { ...stretch, start, compute: compute + stretch.compute, mpi: mpi + stretch.mpi, clusters: [...clusters, ...stretch.clusters] };
    }
    joined.push(stretch);
  }
  return joined;
}

prepare = async () => {
  windows = await Promise.all(data.windows.map(loadBlock));
  stretches = joinWindows(windows);
  const named = new Set([...data.windows, ...Object.values(data.timelines)]);
  for (const name of blocks.keys()) if (!named.has(name)) blocks.delete(name);
};

painters.verdict = painters.ending = (parent) => {
  if (data.state === "running" && findBlock === readBlock) {
    addNote(parent, `This is a copy of the report of ${new Date(data.updated).toLocaleString()}, ${formatAge((Date.now() - Date.parse(data.updated)) / 1000)} ago. It does not change.`);
  }
  return () => {};
};

const clusterColour = (id) => (id ? (data.clusterColours[id] ?? data.colours.minor) : data.colours.noise);
const clusterName = (id) => (id ? `Cluster ${id}` : "No cluster");
const legendName = (id) => (clusterColour(id) === data.colours.minor ? "Small clusters" : clusterName(id));

function scaled(value, units) {
  const [name, factor] = units.findLast(([, size]) => Math.abs(value) >= 0.9995 * size) ?? units[0];
  return `${Number((value / factor).toPrecision(3))} ${name}`;
}
const formatTime = (seconds) => scaled(seconds, [["ns", 1e-9], ["µs", 1e-6], ["ms", 1e-3], ["s", 1]]);
const formatAge = (seconds) => scaled(Math.max(Math.round(seconds), 1), [["s", 1], ["min", 60], ["h", 3600], ["days", 86400]]);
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

// Plots over the run's time have one zoom, and margins that put their axes above each other.
const TIME_MARGINS = { l: 62, r: 10, autoexpand: false };
const timeAxis = () => ({ title: { text: "Time in the run (s)" }, range: [0, windows.at(-1).end], showgrid: false });
