// The sampled bursts of one snapshot. The axes are the same for all, so that a change shows as movement.

const LOGARITHMIC = ["duration", "instructions", "cycles"];

function scatterAxis(name, key) {
  if (name === "rank") return { ...rankAxis("Rank"), range: [-0.5 - data.ranks / 100, data.ranks * 1.01 - 0.5] };
  const log = LOGARITHMIC.includes(name);
  const values = windows.flatMap((w) => [...w[key]]).map((value) => (log ? Math.log10(value) : value));
  const [low, high] = extent(values.filter(Number.isFinite));
  const margin = (high - low) / 20 || 0.5;
  return {
    title: { text: name === "duration" ? "Burst length" : name === "ipc" ? "IPC" : plotText(name) },
    range: [low - margin, high + margin],
    ...(log && { type: "log", tickformat: ".3~s", dtick: high - low > 2.5 ? 1 : "D2" }),
    ...(name === "duration" && timeTicks(low - margin, high + margin)),
  };
}

// Round times between two powers of ten, more of them to a decade where there are few decades.
function timeTicks(low, high) {
  const steps = high - low > 2.5 ? [1] : high - low > 0.8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const decades = Array.from({ length: Math.ceil(high - low) + 2 }, (_, i) => 10 ** (Math.floor(low) + i));
  const tickvals = decades.flatMap((decade) => steps.map((step) => step * decade));
  return { tickvals, ticktext: tickvals.map(formatTime), tickmode: "array" };
}

const pointText = (name, value) => (name === "duration" ? formatTime(value) : `${plotText(name)} ${Number(value.toPrecision(name === "rank" ? 9 : 3))}`);

function scatterTraces(snapshot) {
  const byRank = data.scatter_axes[0] === "rank";
  // The bursts of one rank are spread sideways, or they would hide each other.
  const aside = (i) => (byRank ? (((i * 0.618034) % 1) - 0.5) * 0.7 : 0);
  return [...new Set(snapshot.cluster)].sort((a, b) => a - b).map((id) => {
    const points = [...snapshot.cluster.keys()].filter((i) => snapshot.cluster[i] === id);
    return {
      showlegend: clusterColour(id) !== data.colours.minor,
      type: "scatter",
      uid: `cluster${id}`,
      mode: "markers",
      name: clusterName(id),
      x: points.map((i) => snapshot.x[i] + aside(i)),
      y: points.map((i) => snapshot.y[i]),
      marker: { color: clusterColour(id), size: 5, opacity: 0.75 },
      text: points.map((i) => data.scatter_axes.map((name, axis) => pointText(name, snapshot["xy"[axis]][i])).join(", ")),
      hovertemplate: `${clusterName(id)}<br>%{text}<extra></extra>`,
    };
  });
}

painters.scatter = (parent) => {
  const slider = element("input", { type: "range", min: 0, ariaLabel: "Snapshot" });
  const label = element("output");
  // The choice is kept as a time, because snapshots are merged as the job grows.
  const step = (by) => () => {
    if (!sampled[slider.valueAsNumber + by]) return;
    view.snapshot = sampled[slider.valueAsNumber + by].end;
    show(slider.valueAsNumber + by);
  };
  const [back, forward] = [button("◀", "Previous snapshot", step(-1)), button("▶", "Next snapshot", step(1))];
  slider.oninput = step(0);
  const [note, controls] = [addNote(parent, "No burst was long enough to be sampled."), addDiv(parent, "controls")];
  controls.append(back, slider, forward, label);
  const plot = new Plot(parent, "scatter");
  let sampled, xaxis, yaxis;

  function show(index) {
    const [snapshot, last] = [sampled[index], sampled.length - 1];
    [slider.max, slider.value] = [last, index];
    [back.ariaDisabled, forward.ariaDisabled] = [index === 0, index === last];
    label.value = `${index + 1} of ${last + 1}: ${formatSpan(snapshot.start, snapshot.end)}`;
    return plot.show(() => ({ data: scatterTraces(snapshot), layout: { xaxis, yaxis, height: 250 } }));
  }

  return () => {
    sampled = windows.filter((w) => w.x.length);
    [note.hidden, controls.hidden] = [sampled.length > 0, !sampled.length];
    if (!sampled.length) return;
    [xaxis, yaxis] = data.scatter_axes.map((name, i) => scatterAxis(name, "xy"[i]));
    const chosen = sampled.findIndex((w) => w.end >= view.snapshot);
    // The last snapshot of a job that has ended is its shut-down.
    return show(chosen >= 0 ? chosen : (sampled.length - 1) >> (data.state === "running" ? 0 : 1));
  };
};
