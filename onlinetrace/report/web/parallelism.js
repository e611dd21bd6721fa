// How many ranks compute at once, along what was replayed of each region. The regions are drawn side by side.

painters.critical_path = async (parent) => {
  const replayed = data.computing.filter(([, steps]) => steps);
  if (!replayed.length) return;
  const axis = (i) => (i ? i + 1 : "");
  const traces = replayed.map(([, { start, end, ranks }], i) => ({
    type: "scatter",
    mode: "lines",
    xaxis: `x${axis(i)}`,
    x: Array.from({ length: ranks.length + 1 }, (_, step) => start + ((end - start) * step) / ranks.length),
    y: [...ranks, ranks.at(-1)],
    line: { color: data.colours.mpi, width: 1.5, shape: "hv" },
    hovertemplate: "%{y:.1f} ranks<extra></extra>",
  }));
  const layout = {
    height: 160,
    margin: { t: 8 },
    showlegend: false,
    grid: { rows: 1, columns: replayed.length, xgap: 0.08 },
    yaxis: { title: { text: "Computing" }, rangemode: "tozero", fixedrange: true },
  };
  replayed.forEach(([region], i) => (layout[`xaxis${axis(i)}`] = { title: { text: `Region ${region} (s)` }, nticks: 5 }));
  await plot(addDiv(parent), traces, layout);
  addNote(parent, "The mean number of ranks computing, along the part of each region that was replayed.");
};
