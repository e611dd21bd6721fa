// Draws the lanes in `view.range` on a canvas. Like a trace viewer, it draws only what each pixel shows.

const [AXIS_HEIGHT, END_ROOM] = [24, 16];
const [TALLEST_LANE, ALL_LANES, LABEL_HEIGHT] = [44, 520, 14];
// With less room for each, messages would hide the lanes.
const PIXELS_A_MESSAGE = 200;

// The lanes that get a label. Where not all have room, the first after a gap in the ranks has one.
function labelledLanes(lanes, every) {
  const afterGap = (i) => i === 0 || (i < lanes.length && lanes[i].rank > lanes[i - 1].rank + 1);
  const labelled = [];
  for (const i of lanes.keys()) {
    const room = i - (labelled.at(-1) ?? -every) >= every;
    if (room && (every === 1 || afterGap(i) || !afterGap(i + 1))) labelled.push(i);
  }
  return labelled;
}

// The least of 1, 2 and 5 times a power of ten that is no smaller.
const roundStep = (least) => [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);

class LanePicture {
  // After each drawing, `onDrawn` is told whether the messages were too many to draw.
  constructor(parent, onDrawn) {
    [this.canvas, this.onDrawn] = [element("canvas"), onDrawn];
    const ariaLabel = "Timeline. The arrows step through its bursts and calls.";
    this.node = parent.appendChild(element("div", { className: "lanes", tabIndex: 0, role: "application", ariaLabel }, this.canvas));
    this.pen = this.canvas.getContext("2d");
    pictures.add(this);
  }

  xOf(time) {
    return this.left + ((time - view.range[0]) / (view.range[1] - view.range[0])) * this.columns;
  }

  timeAt(x) {
    return view.range[0] + ((x - this.left) / this.columns) * (view.range[1] - view.range[0]);
  }

  // What gives a pixel its colour. Each looks at an uneven place within itself, or iterations would beat against pixels.
  shownAt(lane, column) {
    return this.lanes.at(lane, this.timeAt(this.left + column + ((column * 0.618034) % 1)));
  }

  colourOf(found) {
    return found && this.legend[this.placeOf(found)]?.[0];
  }

  // The top and the height of a lane's band.
  bandOf(lane) {
    const gap = this.laneHeight > 20 ? 6 : this.laneHeight > 5 ? 1 : 0;
    return [lane * this.laneHeight + gap, this.laneHeight - gap];
  }

  render() {
    if (!this.lanes || !this.node.clientWidth) return;
    [this.legend, this.placeOf] = this.lanes.colouring(view.colour);
    this.measure();
    this.lanes.lanes.forEach((_, lane) => this.drawLane(lane));
    const messages = view.messages ? this.lanes.messages(view.range) : [];
    const crowded = messages.length * PIXELS_A_MESSAGE > this.columns * this.bottom;
    if (!crowded) this.drawMessages(messages);
    this.drawLabels();
    this.drawAxis();
    Object.assign(this.node.dataset, { range: view.range, left: this.left, columns: this.columns, laneHeight: this.laneHeight });
    this.onDrawn(crowded);
  }

  measure() {
    const { canvas, pen } = this;
    const [lanes, width, font] = [this.lanes.lanes, this.node.clientWidth, "12px system-ui, sans-serif"];
    pen.font = font;
    this.labels = lanes.map(({ name }) => (width < NARROW ? name : `Rank ${name}`));
    this.left = Math.ceil(Math.min(Math.max(...this.labels.map((label) => pen.measureText(label).width)), width / 3)) + 8;
    this.columns = width - this.left - (this.markedRank === null ? 0 : END_ROOM);
    this.laneHeight = Math.max(Math.min(TALLEST_LANE, Math.floor(ALL_LANES / lanes.length)), 3);
    this.bottom = this.laneHeight * lanes.length;
    // Whole numbers keep the pixels' edges sharp, and paper needs more than a plain screen has.
    const scale = Math.max(Math.ceil(devicePixelRatio), 2);
    [canvas.width, canvas.height] = [width * scale, (this.bottom + AXIS_HEIGHT) * scale];
    pen.scale(scale, scale);
    Object.assign(pen, { font, textBaseline: "middle" });
  }

  drawLane(lane) {
    const [top, height] = this.bandOf(lane);
    for (let column = 0, from = 0, colour = null; column <= this.columns; column++) {
      const next = column < this.columns ? this.colourOf(this.shownAt(lane, column)) : null;
      if (next === colour) continue;
      if (colour) Object.assign(this.pen, { fillStyle: colour }).fillRect(this.left + from, top, column - from, height);
      [from, colour] = [column, next];
    }
  }

  middleOf(lane) {
    const [top, height] = this.bandOf(lane);
    return top + height / 2;
  }

  // Dark lines over pale ones, so that they show on every colour.
  drawMessages(messages) {
    const { pen } = this;
    const [lines, dots] = [new Path2D(), new Path2D()];
    for (const [sent, sender, received, receiver] of messages) {
      const [x, y] = [this.xOf(received), this.middleOf(receiver)];
      lines.moveTo(this.xOf(sent), this.middleOf(sender));
      lines.lineTo(x, y);
      dots.moveTo(x + 2, y);
      dots.arc(x, y, 2, 0, 2 * Math.PI);
    }
    pen.save();
    pen.clip(new Path2D(`M${this.left} 0h${this.columns}v${this.bottom}H${this.left}z`));
    Object.assign(pen, { strokeStyle: "rgba(255,255,255,0.7)", lineWidth: 2 }).stroke(lines);
    Object.assign(pen, { strokeStyle: "black", lineWidth: 0.7, fillStyle: "white" }).stroke(lines);
    pen.fill(dots);
    pen.stroke(dots);
    pen.restore();
  }

  drawLabels() {
    const [pen, lanes] = [this.pen, this.lanes.lanes];
    Object.assign(pen, { fillStyle: themeColour("faint"), textAlign: "right" });
    for (const lane of labelledLanes(lanes, Math.ceil(LABEL_HEIGHT / this.laneHeight))) {
      pen.fillText(this.labels[lane], this.left - 6, Math.max(this.middleOf(lane), LABEL_HEIGHT / 2), this.left - 8);
    }
    Object.assign(pen, { fillStyle: themeColour("alarm"), textAlign: "left" });
    for (const [lane, { rank, thread, last }] of lanes.entries()) {
      const end = this.lanes.ends[last];
      if (thread || rank !== this.markedRank || end < view.range[0] || end > view.range[1] + 1e-6) continue;
      pen.fillText("✖", this.xOf(end) + 3, this.middleOf(lane));
    }
  }

  // Times are in seconds of the run, with as many digits as the zoom needs.
  drawAxis() {
    const [pen, [from, to]] = [this.pen, view.range];
    const text = (time, step) => `${(time / 1000).toFixed(Math.max(0, Math.ceil(3 - Math.log10(step) - 1e-9)))} s`;
    const room = pen.measureText(text(to, (to - from) / 20)).width + 24;
    const step = roundStep((to - from) / Math.min(this.columns / room, 12));
    Object.assign(pen, { fillStyle: themeColour("faint"), textAlign: "center" });
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
      const [x, label] = [this.xOf(tick * step), text(tick * step, step)];
      const half = pen.measureText(label).width / 2;
      pen.fillRect(x, this.bottom, 1, 5);
      if (x > half && x + half < this.node.clientWidth) pen.fillText(label, x, this.bottom + 15);
    }
  }
}
