// How many ranks compute at once, along what was replayed of each region. The regions are drawn side by side.

function parallelismFigure(replayed, width) {
  const axis = (i) => (i ? i + 1 : "");
  const traces = replayed.map(([, { start, end, ranks }], i) => ({
    type: "scatter",
    mode: "lines",
    xaxis: `x${axis(i)}`,
    x: Array.from({ length: ranks.length + 1 }, (_, step) => start + ((end - start) * step) / ranks.length),
    y: [...ranks, ranks.at(-1)],
    line: { color: themeColour("ink"), width: 1.5, shape: "hv" },
    hovertemplate: "%{y:.1f} ranks<extra></extra>",
  }));
  const layout = {
    height: 160,
    margin: { t: 8 },
    grid: { rows: 1, columns: replayed.length, xgap: width < NARROW ? 0.3 : 0.18 },
    yaxis: { title: { text: "Computing" }, rangemode: "tozero", fixedrange: true },
  };
  replayed.forEach(([region], i) => (layout[`xaxis${axis(i)}`] = { title: { text: `Region ${region} (s)` }, nticks: width < NARROW ? 2 : 4, tickangle: 0 }));
  return { data: traces, layout };
}

painters.critical_path = (parent) => {
  const plot = new Plot(parent, "parallelism");
  addNote(parent, "The mean number of ranks computing, along the part of each region that was replayed.");
  let drawn;
  return () => {
    const replayed = data.computing.filter(([, steps]) => steps);
    parent.hidden = !replayed.length;
    if (parent.hidden || drawn === JSON.stringify(replayed)) return;
    drawn = JSON.stringify(replayed);
    return plot.show((width) => parallelismFigure(replayed, width));
  };
};
