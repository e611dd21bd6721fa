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

// A colour bar under the plot, where it takes none of the width.
const COLOUR_BAR = { orientation: "h", thickness: 8, lenmode: "pixels", len: 240, x: 0.98, xanchor: "right", yref: "container", y: 0, yanchor: "bottom", ypad: 4, outlinewidth: 0, tickangle: 0, nticks: 5 };

// A rank that ended no burst or call in a stretch was still in one, which a later stretch counts.
function filledFromLater(loads) {
  for (let i = loads.length - 2; i >= 0; i--) if (!Number.isFinite(loads[i])) loads[i] = loads[i + 1];
  return loads;
}

function loadFigure(names, z, y, yaxis) {
  const trace = {
    type: "heatmap",
    x: [...stretches.map((w) => w.start), stretches.at(-1).end],
    y,
    z,
    zmin: lowLoad(),
    zmax: 1,
    colorscale: "Viridis",
    colorbar: { ...COLOUR_BAR, tickformat: ".0%" },
    customdata: names.map((name) => stretches.map(() => name)),
    hoverongaps: false,
    hovertemplate: "%{customdata} at %{x:.1f} s: %{z:.1%}<extra></extra>",
  };
  const margin = { ...TIME_MARGINS, t: 8, b: 84, autoexpand: yaxis.type === "category" };
  const height = Math.min(330, 110 + 26 * names.length);
  return { data: [trace], layout: { xaxis: timeAxis(), yaxis: { ...yaxis, autorange: "reversed" }, height, margin } };
}

function rankLoadFigure() {
  const { names, edges } = rankBins(extent(stretches.map((w) => w.load.length))[1], data.ranks_per_bin);
  const z = names.map((_, row) => filledFromLater(stretches.map((w) => w.load[row])));
  return loadFigure(names, z, edges, rankAxis("Rank"));
}

function hostLoadFigure(hosts) {
  const names = hosts.map(plotText);
  const z = hosts.map((host) => stretches.map((w) => w.hostLoad[w.hosts.indexOf(host)]));
  return loadFigure(names, z, names, { type: "category", nticks: 12 });
}

painters.load = (parent) => {
  const [byRank, rankNote] = [new Plot(parent, "ranks", "time"), addNote(parent)];
  let byHost, hostNote;
  return async () => {
    await byRank.show(rankLoadFigure);
    if (data.ranks_per_bin > 1) rankNote.textContent = `Ranks are binned: each row is the mean of ${data.ranks_per_bin}.`;
    const hosts = [...new Set(stretches.flatMap((w) => w.hosts))].sort(new Intl.Collator("en", { numeric: true }).compare);
    if (hosts.length < 2) return;
    if (!byHost) [byHost, hostNote] = [new Plot(parent, "hosts", "time"), addNote(parent)];
    await byHost.show(() => hostLoadFigure(hosts));
    const gaps = stretches.some((w) => w.hosts.length < hosts.length);
    hostNote.textContent = gaps ? "A gap is a host that gave no figure in that window, or was not among the most extreme." : "";
  };
};

function trafficFigure() {
  const { bytes, ranks_per_bin: perBin } = data.traffic;
  const { edges, names } = rankBins(bytes.length, perBin);
  const trace = {
    type: "heatmap",
    x: edges,
    y: edges,
    z: bytes.map((row) => row.map((sent) => sent || null)),
    zmin: 0,
    zmax: extent(bytes.flat())[1],
    colorscale: [[0, themeColour("idle")], [1, themeColour("accent")]],
    colorbar: { tickformat: "~s", ticksuffix: "B", thickness: 8, outlinewidth: 0, nticks: 5 },
    customdata: bytes.map((row, from) => row.map((sent, to) => `${names[from]} to ${names[to]}: ${formatSize(sent)}`)),
    hoverongaps: false,
    hovertemplate: "%{customdata}<extra></extra>",
  };
  const frame = { showline: true, mirror: true, constrain: "domain" };
  const yaxis = { ...rankAxis("Sender"), ...frame, autorange: "reversed", scaleanchor: "x" };
  return { data: [trace], layout: { xaxis: { ...rankAxis("Receiver"), ...frame }, yaxis, height: bytes.length > 8 ? 340 : 200 } };
}

painters.traffic = (parent) => {
  const [plot, note] = [new Plot(parent, "traffic"), addNote(parent)];
  return () => {
    const perBin = data.traffic.ranks_per_bin;
    const binned = perBin > 1 ? ` Ranks are binned: each cell is the sum over ${perBin} senders and ${perBin} receivers.` : "";
    note.textContent = `Bytes of point-to-point messages over the whole run.${binned}`;
    return plot.show(trafficFigure);
  };
};
