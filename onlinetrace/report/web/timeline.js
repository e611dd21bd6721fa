// The timeline's section: which region it shows, and its controls.

// A region opens on a view with about this many calls in a lane, and a job's last moments on fewer.
const [FIRST_CALLS, LAST_CALLS] = [150, 30];
const HINT = "Point at a burst or call, or tap it. Drag to zoom. Keys: the arrows step, Shift and an arrow moves, + and − zoom, and 0 shows all.";

function sampleNote(region, lanes) {
  const [from, to] = lanes.span.map((time) => time / 1000);
  const parts = [];
  if (new Set(lanes.lanes.map((lane) => lane.rank)).size < region.ranks) {
    parts.push(`ranks ${lanes.ranks} of its ${region.ranks.toLocaleString("en")}`);
  }
  if (to - from < 0.95 * (region.end - region.start)) parts.push(`${formatTime(to - from)} of its ${formatTime(region.end - region.start)}`);
  if (lanes.someSpans) parts.push("only some of the work of threads and devices");
  return parts.length ? `The page holds a sample of the region: ${parts.join(", and ")}. An export has all of it.` : "";
}

function absenceNote(shown) {
  if (shown === data.regions.length) return "";
  const which = shown ? "Not every region is on this page" : "No region is on this page";
  const why = data.state === "running" ? " yet: drawing one takes time from the job" : "";
  return `${which}${why}. A page from onlinetrace report DIR --html FILE.html has room for more, and an export has all.`;
}

function endingNote(region, lanes) {
  if (!lastMoments([region])) return "";
  const marked = lanes.lanes.some((lane) => lane.rank === data.firstToEnd);
  return `These are the job's last moments. A call or burst that never ended is not drawn.${marked ? " ✖ marks the rank that ended first." : ""}`;
}

function regionTitle(region) {
  const kinds = { final: "the last moments", outlier: "a slow iteration", representative: region.behaviour && `behaviour ${region.behaviour}` };
  return `Region ${region.id}: ${kinds[region.kind] || region.kind}`;
}

const lastMoments = (regions) => sections.has("ending") && regions.find((r) => r.kind === "final");
const largestRegion = (regions) => regions.reduce((a, b) => (b.coverage > a.coverage ? b : a));

painters.timeline = (place) => {
  const [absent, parent] = [addNote(place), addDiv(place)];
  const choice = (ariaLabel, options, value, onchange) =>
    element("select", { ariaLabel, onchange }, ...options.map(([key, text]) => new Option(text, key, false, key === value)));
  let regions, listed, opened;

  const regionChoice = choice("Region", [], null, () => {
    view.regionChosen = true;
    open(regions[regionChoice.selectedIndex]);
  });
  const colourChoice = choice("Colour", [["cluster", "Colour by cluster"], ["call", "Colour by call"]], view.colour, () => draw());
  const showMessages = element("input", { type: "checkbox", checked: view.messages ?? true, onchange: () => draw() });
  const [controls, replaced, status] = [addDiv(parent, "controls"), addNote(parent), element("output")];
  const picture = new LanePicture(parent, drawn);
  const [legend, readout] = [addDiv(parent, "legend"), parent.appendChild(element("p", { className: "readout", ariaLive: "polite" }))];
  const pointer = new LanePointer(picture, draw, (...said) => readout.replaceChildren(...(said.length ? said : [HINT])));
  const note = addNote(parent);
  controls.append(
    ...[regionChoice, colourChoice, element("label", {}, showMessages, " Messages")],
    ...[button("+", "Zoom in", () => pointer.move(0, 1 / 3)), button("−", "Zoom out", () => pointer.move(0, 3))],
    ...[button("◀", "Earlier", () => pointer.move(-1 / 2, 1)), button("▶", "Later", () => pointer.move(1 / 2, 1))],
    ...[button("All", "Show all", () => draw(picture.lanes.span)), status],
  );

  async function open(region, news = "") {
    const name = data.timelines[region.id];
    const lanes = new Lanes(await loadBlock(name));
    const same = view.region === region.id && view.regionStart === region.start;
    [opened, view.region, view.regionStart] = [name, region.id, region.start];
    [regionChoice.value, replaced.textContent] = [region.id, news];
    note.textContent = `${endingNote(region, lanes)} ${sampleNote(region, lanes)}`.trim();
    Object.assign(picture, { lanes, markedRank: region.kind === "final" ? data.firstToEnd : null });
    pointer.forget();
    showMessages.parentNode.hidden = !lanes.sender.length;
    const calls = region.kind === "final" ? LAST_CALLS : FIRST_CALLS;
    const share = region.kind === "outlier" ? 1 : Math.min(1, (calls * lanes.lanes.length) / lanes.call.length);
    draw(same ? view.range : within(lanes.span, lanes.focus / 1e6, (lanes.span[1] - lanes.span[0]) * share));
  }

  function draw(range = view.range) {
    Object.assign(view, { range, colour: colourChoice.value, messages: showMessages.checked });
    picture.render();
  }

  function drawn(crowded) {
    legend.replaceChildren(...picture.legend.map(([colour, name]) => element("span", {}, swatch(colour), name)));
    if (view.messages && picture.lanes.sender.length) legend.append(element("span", {}, crowded ? "Zoom in to see messages" : "─● A message"));
    status.value = `${formatTime((view.range[1] - view.range[0]) / 1000)} in view`;
    pointer.show();
  }

  return async () => {
    regions = data.regions.filter((region) => region.id in data.timelines);
    absent.textContent = absenceNote(regions.length);
    parent.hidden = !regions.length;
    if (!regions.length) return;
    if (listed !== regions.map(regionTitle).join()) {
      listed = regions.map(regionTitle).join();
      regionChoice.replaceChildren(...regions.map((r) => new Option(regionTitle(r), r.id)));
    }
    const before = regions.find((r) => r.id === view.region);
    const region = (view.regionChosen && before) || lastMoments(regions) || before || largestRegion(regions);
    regionChoice.value = region.id;
    // The clusters' colours may have changed.
    if (opened === data.timelines[region.id]) return draw();
    const lost = "region" in view && (view.region !== region.id || view.regionStart !== region.start);
    const why = before && before !== region ? "The job's last moments have taken the place of" : "The job has replaced or dropped";
    await open(region, lost ? `${why} the region that was shown here, region ${view.region}.` : "");
  };
};
