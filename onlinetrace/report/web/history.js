// The whole run: where the ranks' time went in each window, the time per iteration, stages and kept regions.

const MOST_STACKED = 10;
const LEAST_SHARE = 0.02;

function shareTraces() {
  const ids = Object.keys(data.clusters).map(Number);
  const inCluster = (w, id) => w.clusters.find((cluster) => cluster.id === id)?.time ?? 0;
  const total = (id) => windows.reduce((sum, w) => sum + inCluster(w, id), 0);
  const visible = (id) => clusterColour(id) !== data.colours.minor && windows.some((w) => inCluster(w, id) > LEAST_SHARE * w.compute);
  const stacked = ids.filter(visible).sort((a, b) => total(b) - total(a)).slice(0, MOST_STACKED);
  const rest = (w) => Math.max(0, w.compute - stacked.reduce((sum, id) => sum + inCluster(w, id), 0));
  const bars = (name, colour, time) => ({
    type: "bar",
    name,
    x: windows.map((w) => (w.start + w.end) / 2),
    width: windows.map((w) => w.end - w.start),
    y: windows.map((w) => time(w) / (w.compute + w.mpi) || null),
    marker: { color: colour, line: { width: 0 } },
    customdata: windows.map((w) => formatSpan(w.start, w.end)),
    hovertemplate: `${name}: %{y:.1%}<br>%{customdata}<extra></extra>`,
  });
  return [
    ...stacked.map((id) => bars(clusterName(id), clusterColour(id), (w) => inCluster(w, id))),
    bars("Other compute", data.colours.noise, rest),
    bars("MPI", data.colours.mpi, (w) => w.mpi),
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
    line: { color: data.colours.mpi, width: 1.5 },
    hovertemplate: "%{y:.3~s}s an iteration<extra></extra>",
  };
}

// A region may be far narrower than a pixel, so each has a marker as well as its bar.
function regionTrace(name, symbol, regions) {
  return {
    type: "scatter",
    mode: "markers+text",
    yaxis: "y3",
    name,
    x: regions.map((r) => (r.start + r.end) / 2),
    y: regions.map(() => 0),
    error_x: { array: regions.map((r) => (r.end - r.start) / 2), width: 0, thickness: 4, color: "black" },
    text: regions.map((r) => String(r.id)),
    textposition: "top center",
    cliponaxis: false,
    marker: { color: "black", size: 9, symbol },
    customdata: regions.map((r) => plotText(`${r.kind}, ${formatSpan(r.start, r.end)}`)),
    hovertemplate: "Region %{text}: %{customdata}<extra></extra>",
  };
}

function stageMarks() {
  const main = data.stages.filter((stage) => (stage.role ?? "main") === "main");
  const whole = { type: "rect", yref: "paper", y0: 0, y1: 1 };
  const shapes = [
    ...main.map((s) => ({ ...whole, x0: s.start, x1: s.end, line: { color: "#1c2530", width: 1, dash: "dot" } })),
    ...data.disturbances.map((d, i) => ({
      ...{ ...whole, y1: 0.025, x0: d.start, x1: d.end, line: { width: 0 }, fillcolor: "#ee3377" },
      ...{ name: "Machine disturbed", showlegend: i === 0 },
    })),
  ];
  const annotations = main.map((stage, i) => {
    const share = (stage.end - stage.start) / data.elapsed;
    const text = share > 0.15 ? `Stage ${i + 1}: behaviour ${stage.behaviour}` : share > 0.02 ? `${i + 1}` : "";
    return { text, x: (stage.start + stage.end) / 2, y: 1, yref: "paper", yanchor: "bottom", showarrow: false };
  });
  return { shapes, annotations };
}

painters.stages = async (parent) => {
  if (!windows.length) return;
  parent.parentNode.firstChild.after(parent); // The plot comes before the table of stages.
  const periodic = windows.some((w) => w.iteration_time);
  const layout = {
    height: periodic ? 340 : 260,
    barmode: "stack",
    legend: { traceorder: "reversed" },
    margin: { t: 22, r: 150 },
    xaxis: { title: { text: "Time since MPI_Init (s)" }, range: [0, windows.at(-1).end], anchor: periodic ? "y2" : "y", showgrid: false },
    yaxis: { title: { text: "Ranks' time" }, domain: [periodic ? 0.33 : 0, 0.87], range: [0, 1], tickformat: ".0%", fixedrange: true },
    yaxis2: { title: { text: "Iteration" }, domain: [0, 0.28], rangemode: "tozero", tickformat: "~s", ticksuffix: "s", nticks: 4 },
    yaxis3: { domain: [0.88, 1], range: [-0.5, 1.5], visible: false, fixedrange: true },
    ...stageMarks(),
  };
  const regions = [
    regionTrace("Kept outlier", "x", data.regions.filter((r) => r.kind === "outlier")),
    regionTrace("Kept region", "diamond", data.regions.filter((r) => r.kind !== "outlier")),
  ];
  await plot(addDiv(parent), [...shareTraces(), ...(periodic ? [iterationTrace()] : []), ...regions], layout);
};
