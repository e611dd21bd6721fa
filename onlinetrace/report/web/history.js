// The whole run: where the ranks' time went in each window, the time per iteration, stages and kept regions.

const MOST_STACKED = 10;
const LEAST_SHARE = 0.02;

function shareTraces() {
  const ids = Object.keys(data.clusters).map(Number);
  const inCluster = (w, id) => w.clusters.reduce((sum, cluster) => sum + (cluster.id === id ? cluster.time : 0), 0);
  const total = (id) => windows.reduce((sum, w) => sum + inCluster(w, id), 0);
  const visible = (id) => clusterColour(id) !== data.colours.minor && windows.some((w) => inCluster(w, id) > LEAST_SHARE * w.compute);
  const stacked = ids.filter(visible).sort((a, b) => total(b) - total(a)).slice(0, MOST_STACKED);
  const rest = (w) => Math.max(0, w.compute - stacked.reduce((sum, id) => sum + inCluster(w, id), 0));
  const bars = (name, colour, time) => ({
    type: "bar",
    uid: name.replace(" ", ""),
    name,
    x: stretches.map((w) => (w.start + w.end) / 2),
    width: stretches.map((w) => w.end - w.start),
    y: stretches.map((w) => time(w) / busyTime(w) || null),
    marker: { color: colour, line: { width: 0 } },
    customdata: stretches.map((w) => formatSpan(w.start, w.end)),
    hovertemplate: `${name}: %{y:.1%}<br>%{customdata}<extra></extra>`,
  });
  return [
    ...stacked.map((id) => bars(clusterName(id), clusterColour(id), (w) => inCluster(w, id))),
    bars("Other compute", data.colours.noise, rest),
    bars(`In ${data.callsName}`, data.colours.call, (w) => w.mpi),
  ];
}

function iterationTrace() {
  return {
    type: "scatter",
    mode: "lines",
    yaxis: "y2",
    showlegend: false,
    x: windows.flatMap((w) => [w.start, w.end]),
    y: windows.flatMap((w) => [w.iteration_time, w.iteration_time]),
    line: { color: themeColour("ink"), width: 1.5 },
    hovertemplate: "%{y:.3~s}s an iteration<extra></extra>",
  };
}

// A region may be far narrower than a pixel, so each has a marker as well as its bar.
function regionTrace(name, symbol, sign, regions, labelled) {
  const color = themeColour("ink");
  return {
    type: "scatter",
    mode: "markers+text",
    yaxis: "y3",
    name,
    meta: { sign },
    showlegend: regions.length > 0,
    x: regions.map(middleOf),
    y: regions.map(() => 0),
    error_x: { array: regions.map((r) => (r.end - r.start) / 2), width: 0, thickness: 3, color },
    text: regions.map((r) => (labelled.has(r) ? String(r.id) : "")),
    textposition: "top center",
    cliponaxis: false,
    marker: { color, size: 9, symbol },
    customdata: regions.map((r) => `Region ${r.id}: ${plotText(r.kind)}<br>${formatSpan(r.start, r.end)}`),
    hovertemplate: "%{customdata}<extra></extra>",
  };
}

const middleOf = ({ start, end }) => (start + end) / 2;

// Those whose numbers have room. `scale` is in pixels a second.
function labelledRegions(scale) {
  const labelled = [];
  for (const region of data.regions) {
    if (labelled.every((other) => Math.abs(middleOf(other) - middleOf(region)) * scale > 20)) labelled.push(region);
  }
  return new Set(labelled);
}

function disturbanceTrace() {
  return {
    type: "scatter",
    mode: "lines",
    yaxis: "y3",
    name: "Machine disturbed",
    showlegend: data.disturbances.length > 0,
    x: data.disturbances.flatMap((d) => [d.start, d.end, null]),
    y: data.disturbances.flatMap(() => [-0.75, -0.75, null]),
    line: { color: "#ee3377", width: 4 },
    hoverinfo: "name",
  };
}

function stageMarks(scale) {
  const main = data.stages.filter((stage) => (stage.role ?? "main") === "main");
  const line = { color: themeColour("faint"), width: 1, dash: "dot" };
  const edges = new Set(main.flatMap((stage) => [stage.start, stage.end]));
  const shapes = [...edges].map((x) => ({ type: "line", yref: "paper", y0: 0, y1: 1, x0: x, x1: x, line }));
  const annotations = main.map((stage, i) => {
    const room = (stage.end - stage.start) * scale;
    const text = room > 150 ? `Stage ${i + 1}: behaviour ${stage.behaviour}` : room > 60 ? `Stage ${i + 1}` : room > 18 ? `${i + 1}` : "";
    return { text, x: middleOf(stage), y: 1, yref: "paper", yanchor: "bottom", showarrow: false };
  });
  return { shapes, annotations };
}

function historyFigure(width) {
  const periodic = windows.some((w) => w.iteration_time);
  const scale = (width - TIME_MARGINS.l - TIME_MARGINS.r) / windows.at(-1).end;
  const layout = {
    height: periodic ? 350 : 260,
    barmode: "stack",
    margin: { ...TIME_MARGINS, t: 22 },
    xaxis: { ...timeAxis(), anchor: periodic ? "y2" : "y" },
    yaxis: { title: { text: "Ranks' time" }, domain: [periodic ? 0.33 : 0, 0.84], range: [0, 1], tickformat: ".0%", fixedrange: true },
    yaxis2: { title: { text: "Iteration" }, domain: [0, 0.27], rangemode: "tozero", tickformat: "~s", ticksuffix: "s", nticks: 4 },
    yaxis3: { domain: [0.84, 1], range: [-1, 1.6], visible: false, fixedrange: true },
    ...stageMarks(scale),
  };
  const labelled = labelledRegions(scale);
  const regions = [
    regionTrace("Kept region", "diamond", "◆", data.regions.filter((r) => r.kind !== "outlier"), labelled),
    regionTrace("Kept slow iteration", "x", "✖", data.regions.filter((r) => r.kind === "outlier"), labelled),
  ];
  return { data: [...shareTraces(), ...(periodic ? [iterationTrace()] : []), ...regions, disturbanceTrace()], layout };
}

painters.stages = (parent) => {
  parent.previousSibling.before(parent); // The plot comes before the table of stages.
  const [plot, note] = [new Plot(parent, "stages", "time"), addNote(parent)];
  return () => {
    if (!windows.length) return;
    note.textContent = busyTime(stretches.at(-1)) ? "" : "At the end, the plot is blank where no burst or call has ended.";
    return plot.show(historyFigure);
  };
};
