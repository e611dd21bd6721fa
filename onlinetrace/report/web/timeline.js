// The zoomable timeline. Like a trace viewer, it draws only what each pixel shows, and draws again at each zoom.

const MOST_MESSAGES = 1500;
const FIRST_CALLS = 250;

function laneTrace(lanes, [from, to], columns, legend, placeOf) {
  const width = (to - from) / columns;
  // Each pixel looks at an uneven place within itself, or iterations would beat against pixels.
  const x = Array.from({ length: columns }, (_, i) => from + (i + ((i * 0.618034) % 1)) * width);
  const z = lanes.lanes.map((_, lane) => x.map((time) => lanes.at(lane, time)).map((found) => found && placeOf(found)));
  const colorscale = legend.flatMap(([colour], i) => [[i / legend.length, colour], [(i + 1) / legend.length, colour]]);
  const ygap = lanes.lanes.length > 16 ? 1 : 6;
  const cells = { x0: from + width / 2, dx: width, z, zmin: -0.5, zmax: legend.length - 0.5, ygap };
  return { type: "heatmap", ...cells, colorscale, showscale: false, hoverinfo: "none" };
}

// Dark lines over pale ones, so that they show on every colour.
function messageTraces(messages) {
  const lines = {
    type: "scatter",
    mode: "lines+markers",
    x: messages.flatMap(([sent, , received]) => [sent, received, null]),
    y: messages.flatMap(([, sender, , receiver]) => [sender, receiver, null]),
    line: { color: "black", width: 0.6 },
    marker: { size: messages.flatMap(() => [0, 4, 0]), color: "white", opacity: 1, line: { color: "black", width: 1 } },
    hoverinfo: "skip",
  };
  return [{ ...lines, mode: "lines", line: { color: "rgba(255,255,255,0.6)", width: 2 } }, lines];
}

// Where not every lane has room for a label, the first lane after a gap in the ranks has one.
function laneTicks(lanes) {
  const every = Math.ceil(lanes.length / 32);
  const afterGap = (i) => i === 0 || (i < lanes.length && lanes[i].rank > lanes[i - 1].rank + 1);
  const ticks = [];
  for (const i of lanes.keys()) {
    const room = i - (ticks.at(-1) ?? -every) >= every;
    if (room && (every === 1 || afterGap(i) || !afterGap(i + 1))) ticks.push(i);
  }
  return ticks;
}

function sampleNote(region, lanes) {
  const [from, to] = lanes.span.map((time) => time / 1000);
  const parts = [];
  if (new Set(lanes.lanes.map((lane) => lane.rank)).size < region.ranks) {
    parts.push(`ranks ${lanes.ranks} of its ${region.ranks.toLocaleString("en")}`);
  }
  if (to - from < 0.95 * (region.end - region.start)) parts.push(`${formatTime(to - from)} of its ${formatTime(region.end - region.start)}`);
  return parts.length ? `The page holds a sample of the region: ${parts.join(", and ")}. An export has all of it.` : "";
}

// A range of that width around that time, moved to lie within the span.
function within([first, last], centre, width) {
  const from = Math.max(first, Math.min(centre - width / 2, last - width));
  return [from, Math.min(from + width, last)];
}

painters.timeline = async (parent) => {
  const regions = data.regions.filter((region) => document.getElementById(`timeline-${region.id}`));
  if (regions.length < data.regions.length) addNote(parent, "Not every region is on this page. Export the others.");
  if (!regions.length) return;
  const choice = (ariaLabel, options, value, onchange) =>
    element("select", { ariaLabel, onchange }, ...options.map(([key, text]) => new Option(text, key, false, key === value)));
  const title = (r) => `Region ${r.id}: ${r.kind === "representative" && r.behaviour ? `behaviour ${r.behaviour}` : r.kind}`;
  let region = regions.find((r) => r.id === view.region) ?? regions.reduce((a, b) => (b.coverage > a.coverage ? b : a));
  let lanes;

  const regionChoice = choice("Region", regions.map((r) => [r.id, title(r)]), region.id, () => open(regions[regionChoice.selectedIndex]));
  const colourChoice = choice("Colour", [["cluster", "Colour by cluster"], ["call", "Colour by call"]], view.colour, () => draw());
  const showMessages = element("input", { type: "checkbox", checked: view.messages ?? true, onchange: () => draw() });
  const zoom = (factor) => () => draw(within(lanes.span, (view.range[0] + view.range[1]) / 2, (view.range[1] - view.range[0]) * factor));
  const status = element("output");
  addDiv(parent, "controls").append(
    ...[regionChoice, colourChoice, element("label", {}, showMessages, " Messages")],
    ...[button("+", "Zoom in", zoom(1 / 3)), button("−", "Zoom out", zoom(3)), button("All", "Show all", () => draw(lanes.span))],
    status,
  );
  const [node, legendNode, pointed, note] = [addDiv(parent), addDiv(parent, "legend"), addNote(parent), addNote(parent)];
  const hint = (pointed.textContent = "Drag to zoom, and point at a burst or call for its details. A message ends in a dot.");

  async function open(chosen) {
    lanes = new Lanes(await unpackColumns(`timeline-${chosen.id}`));
    const same = view.region === chosen.id && view.regionStart === chosen.start;
    [region, view.region, view.regionStart] = [chosen, chosen.id, chosen.start];
    note.textContent = sampleNote(region, lanes);
    const share = region.kind === "outlier" ? 1 : Math.min(1, (FIRST_CALLS * lanes.lanes.length) / lanes.call.length);
    await draw(same ? view.range : within(lanes.span, lanes.focus / 1e6, (lanes.span[1] - lanes.span[0]) * share));
  }

  function draw(range = view.range) {
    Object.assign(view, { range, colour: colourChoice.value, messages: showMessages.checked });
    const [legend, placeOf] = lanes.colouring(view.colour);
    legendNode.replaceChildren(...legend.map((entry) => legendEntry(...entry)));
    const messages = view.messages ? lanes.messages(range) : [];
    const crowded = messages.length > MOST_MESSAGES;
    status.value = `${formatTime((range[1] - range[0]) / 1000)} in view${crowded ? "; zoom in to see its messages" : ""}`;
    const count = lanes.lanes.length;
    const ticks = laneTicks(lanes.lanes);
    const traces = [laneTrace(lanes, range, Math.max(node.clientWidth - 80, 200), legend, placeOf), ...messageTraces(crowded ? [] : messages)];
    const layout = {
      height: Math.min(Math.max(36 * count, 120), 520) + 56,
      margin: { t: 8 },
      showlegend: false,
      xaxis: { title: { text: "Time since MPI_Init (ms)" }, range: [...range], showgrid: false, exponentformat: "none" },
      yaxis: {
        ...{ title: { text: "Rank" }, range: [count - 0.5, -0.5], fixedrange: true, showgrid: false },
        ...{ tickvals: ticks, ticktext: ticks.map((lane) => lanes.lanes[lane].name) },
      },
    };
    return plot(node, traces, layout, { displayModeBar: false, doubleClick: false });
  }

  await open(region);
  node.on("plotly_relayout", (change) => "xaxis.range[0]" in change && draw([...node.layout.xaxis.range]));
  node.on("plotly_doubleclick", () => draw(lanes.span));
  node.on("plotly_hover", ({ points: [point] }) => {
    if (point.curveNumber === 0) pointed.textContent = lanes.describe(point.y, point.x) || hint;
  });
};
