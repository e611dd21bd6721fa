// Heat maps: load by rank and by host over time, and who sends to whom.

// Cell edges along an axis of binned ranks, and each cell's name.
function rankBins(count, perBin) {
  const edges = Array.from({ length: count + 1 }, (_, i) => Math.min(i * perBin, data.ranks));
  const name = (first, i) => (edges[i + 1] - first > 1 ? `ranks ${first}-${edges[i + 1] - 1}` : `rank ${first}`);
  return { edges: edges.map((edge) => edge - 0.5), names: edges.slice(0, -1).map(name) };
}

// The low end of both maps' scale. Start-up and shut-down must not use it up.
function lowLoad() {
  const sorted = windows.flatMap((w) => [...w.load]).filter(Number.isFinite).sort((a, b) => a - b);
  return Math.min(0.8, Math.floor(10 * (sorted[Math.floor(sorted.length / 10)] ?? 0)) / 10);
}

function loadMap(parent, names, loadOf, y, yaxis) {
  const z = names.map((_, row) => windows.map((w) => loadOf(w, row)));
  const trace = {
    type: "heatmap",
    x: [...windows.map((w) => w.start), windows.at(-1).end],
    y,
    z,
    zmin: lowLoad(),
    zmax: 1,
    colorscale: "Viridis",
    colorbar: { tickformat: ".0%", thickness: 12, ypad: 0 },
    customdata: names.map((name) => windows.map(() => name)),
    hoverongaps: false,
    hovertemplate: "%{customdata} at %{x:.1f} s: %{z:.1%}<extra></extra>",
  };
  const height = Math.min(300, 90 + 26 * names.length);
  const xaxis = { title: { text: "Time since MPI_Init (s)" }, range: [0, windows.at(-1).end] };
  return plot(addDiv(parent), [trace], { xaxis, yaxis: { ...yaxis, autorange: "reversed" }, height, margin: { t: 8, r: 150 } });
}

painters.load = async (parent) => {
  const bins = rankBins(extent(windows.map((w) => w.load.length))[1], data.ranks_per_bin);
  await loadMap(parent, bins.names, (w, row) => w.load[row], bins.edges, rankAxis("Rank"));
  if (data.ranks_per_bin > 1) addNote(parent, `Ranks are binned: each row is the mean of ${data.ranks_per_bin}.`);
  const hosts = [...new Set(windows.flatMap((w) => w.hosts))].sort(new Intl.Collator("en", { numeric: true }).compare);
  if (hosts.length < 2) return;
  const names = hosts.map(plotText);
  await loadMap(parent, names, (w, row) => w.hostLoad[w.hosts.indexOf(hosts[row])], names, { type: "category", nticks: 12 });
  if (windows.some((w) => w.hosts.length < hosts.length)) addNote(parent, "A gap is a host that gave no figure in that window, or was not among the most extreme.");
};

painters.traffic = async (parent) => {
  const { bytes, ranks_per_bin: perBin } = data.traffic;
  const { edges, names } = rankBins(bytes.length, perBin);
  const trace = {
    type: "heatmap",
    x: edges,
    y: edges,
    z: bytes.map((row) => row.map((sent) => sent || null)),
    zmin: 0,
    zmax: extent(bytes.flat())[1],
    colorscale: [[0, "#dde6f0"], [1, "#14284b"]],
    colorbar: { tickformat: "~s", ticksuffix: "B", thickness: 12 },
    customdata: bytes.map((row, from) => row.map((sent, to) => `${names[from]} to ${names[to]}: ${formatSize(sent)}`)),
    hoverongaps: false,
    hovertemplate: "%{customdata}<extra></extra>",
  };
  const frame = { showline: true, mirror: true, linecolor: "#dde2e8", constrain: "domain" };
  const yaxis = { ...rankAxis("Sender"), ...frame, autorange: "reversed", scaleanchor: "x" };
  await plot(addDiv(parent), [trace], { xaxis: { ...rankAxis("Receiver"), ...frame }, yaxis, height: bytes.length > 8 ? 340 : 220, margin: { t: 8 } });
  const binned = perBin > 1 ? ` Ranks are binned: each cell is the sum over ${perBin} senders and ${perBin} receivers.` : "";
  addNote(parent, `Bytes of point-to-point messages over the whole run.${binned}`);
};
