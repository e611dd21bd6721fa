// Plotly's figures, fitted to the page's width and theme, and with a legend and a zoom that work by keyboard.

const NARROW = 560;
const PALETTE = readBlock("palette");

// Plotly reads a few HTML tags in its labels.
const plotText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const plainText = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Whatever has a `node` and must `render` again when the width or the theme changes.
const pictures = new Set();

function renderPictures() {
  for (const picture of pictures) picture.node.isConnected ? picture.render() : pictures.delete(picture);
}

function template() {
  const [ink, faint, rule, card] = ["ink", "faint", "rule", "card"].map(themeColour);
  const axis = { automargin: true, gridcolor: rule, linecolor: rule, zeroline: false, title: { standoff: 6, font: { size: 12 } } };
  const layout = {
    colorway: PALETTE,
    font: { family: "system-ui, sans-serif", size: 12, color: faint },
    margin: { l: 40, r: 10, t: 12, b: 40 },
    paper_bgcolor: card,
    plot_bgcolor: card,
    hoverlabel: { namelength: -1, bgcolor: card, bordercolor: faint, font: { color: ink, size: 12 } },
    // A finger scrolls the page, and a tap shows what it is on.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, ticklabelstandoff: 5 },
    yaxis: { ...axis, ticklabelstandoff: 3 },
  };
  return { layout };
}

// Names beside horizontal bars would leave a phone no room for the bars, so they go above them.
function withNamesAbove(layout, rows) {
  const yaxis = { ...layout.yaxis, ticklabelposition: "inside", ticklabelshift: 17, ticklabeloverflow: "allow", automargin: false };
  return { ...layout, yaxis, margin: { l: 10, t: 20 }, height: 70 + 42 * rows, bargap: 0.58, waterfallgap: 0.58, boxgap: 0.58 };
}

function namedRows(traces) {
  if (traces[0]?.type === "box") return traces.length;
  return traces[0]?.orientation === "h" ? traces[0].y.length : 0;
}

class Plot {
  // Plots with one `sharedX` zoom together.
  constructor(parent, name, sharedX = name) {
    Object.assign(this, { name, sharedX, hidden: new Set() });
    const title = parent.closest("section").querySelector("h2").textContent;
    const ariaLabel = `Plot: ${title}. Plus and minus zoom, the arrows move, and 0 shows all.`;
    const frame = parent.appendChild(element("div", { className: "plot", tabIndex: 0, role: "group", ariaLabel }));
    this.node = addDiv(frame);
    this.resetButton = frame.appendChild(button("Undo the zoom", "Undo the zoom", () => (frame.focus(), this.reset())));
    this.resetButton.hidden = true;
    this.legend = addDiv(parent, "legend");
    onKeys(frame, {
      "+": () => this.move(0, 1 / 2),
      "-": () => this.move(0, 2),
      ArrowLeft: () => this.move(-1 / 4, 1),
      ArrowRight: () => this.move(1 / 4, 1),
      0: () => this.reset(),
    });
  }

  // `figure` gives the traces and the layout. It is asked again when the width or the theme changes.
  async show(figure) {
    const first = !this.figure;
    this.figure = figure;
    pictures.add(this);
    await this.render();
    if (!first) return;
    this.node.on("plotly_relayout", (change) => this.remember(change));
    this.node.on("plotly_doubleclick", () => this.reset());
  }

  render() {
    const width = this.node.clientWidth;
    if (!width) return;
    let { data: traces, layout = {} } = structuredClone(this.figure(width));
    if (width < NARROW && namedRows(traces)) layout = withNamesAbove(layout, namedRows(traces));
    const zoomed = ["xaxis", "yaxis", "yaxis2"].filter((axis) => view.zoom[this.keyOf(axis)]);
    for (const axis of zoomed) layout[axis] = { ...layout[axis], range: [...view.zoom[this.keyOf(axis)]], autorange: false };
    this.resetButton.hidden = !zoomed.length;
    this.drawLegend(traces);
    for (const trace of traces) if (this.hidden.has(trace.name)) trace.visible = "legendonly";
    const height = layout.height ?? 320;
    this.node.style.height = `${height}px`;
    const config = { displayModeBar: false, doubleClick: false, showTips: false };
    const drawing = Plotly.react(this.node, traces, { template: template(), ...layout, width, height, showlegend: false }, config);
    if (!zoomed.includes("xaxis")) this.whole = this.node.layout.xaxis?.range?.slice();
    return drawing;
  }

  // Plotly's own cannot wrap, and takes a phone's whole width. A press hides a trace, or shows it again.
  drawLegend(traces) {
    const colourOf = (trace, i) => trace.marker?.color ?? trace.line?.color ?? PALETTE[i % PALETTE.length];
    const entries = traces.flatMap((trace, i) => (trace.name && trace.showlegend !== false ? [[trace.name, colourOf(trace, i), trace.meta?.sign]] : []));
    if (this.entries === JSON.stringify(entries)) return;
    this.entries = JSON.stringify(entries);
    const nodes = entries.map(([name, colour, sign]) => {
      const node = element("button", { ariaPressed: !this.hidden.has(name) }, sign ? `${sign} ` : swatch(colour), plainText(name));
      node.onclick = () => {
        this.hidden.delete(name) || this.hidden.add(name);
        node.ariaPressed = !this.hidden.has(name);
        this.render();
      };
      return node;
    });
    this.legend.replaceChildren(...nodes);
  }

  keyOf(axis) {
    return `${axis === "xaxis" ? this.sharedX : this.name} ${axis}`;
  }

  renderWithPartners() {
    for (const picture of pictures) if (picture.sharedX === this.sharedX) picture.render();
  }

  remember(change) {
    const axes = Object.keys(change).filter((key) => key.includes(".range")).map((key) => key.split(".")[0]);
    for (const axis of axes) view.zoom[this.keyOf(axis)] = [...this.node.layout[axis].range];
    if (axes.length) this.renderWithPartners();
  }

  reset() {
    for (const axis of ["xaxis", "yaxis", "yaxis2"]) delete view.zoom[this.keyOf(axis)];
    this.renderWithPartners();
  }

  // Shifts the view by a share of its width, and scales that width.
  move(shift, scale) {
    if (!this.node.layout.xaxis?.range) return;
    const [from, to] = this.node.layout.xaxis.range;
    const whole = this.whole ?? [-Infinity, Infinity];
    const width = Math.max((to - from) * scale, 1e-5 * Math.abs(to));
    if (width >= whole[1] - whole[0]) return this.reset();
    view.zoom[this.keyOf("xaxis")] = within(whole, (from + to) / 2 + shift * (to - from), width);
    this.renderWithPartners();
  }
}

// A range of that width around the centre, moved to lie within the span.
function within([first, last], centre, width) {
  const from = Math.max(first, Math.min(centre - width / 2, last - width));
  return [from, Math.min(from + width, last)];
}
