// Pointing and zooming in the timeline, by mouse, finger or keys.

const NARROWEST = 1e-3; // milliseconds in view
const LEAST_DRAG = 8; // pixels

class LanePointer {
  // `zoom` draws a range. `say` gets the nodes that describe what is pointed at, or none.
  constructor(picture, zoom, say) {
    Object.assign(this, { picture, zoom, say });
    const { node } = picture;
    this.outline = node.appendChild(styled("pointed", {}));
    node.onpointerdown = (event) => event.button || this.press(event);
    node.onpointermove = (event) => (this.pressed ? this.drag(event) : this.point(event));
    node.onpointerup = (event) => this.release(event);
    node.onpointercancel = () => this.endDrag();
    node.ondblclick = () => zoom(picture.lanes.span);
    const sideways = (direction) => (event) => (event.shiftKey ? this.move(direction / 2, 1) : this.step(direction, 0));
    onKeys(node, {
      ArrowLeft: sideways(-1),
      ArrowRight: sideways(1),
      ArrowUp: () => this.step(0, -1),
      ArrowDown: () => this.step(0, 1),
      "+": () => this.move(0, 1 / 3, this.middle()),
      "-": () => this.move(0, 3),
      0: () => zoom(picture.lanes.span),
    });
  }

  forget() {
    this.found = this.lane = null;
  }

  // The middle of what is pointed at, as far as that is in view. Failing that, the middle of the view.
  middle() {
    const [from, to] = view.range;
    const [start, end] = this.found ? this.picture.lanes.boundsOf(this.lane, this.found) : view.range;
    return end < from || start > to ? (from + to) / 2 : (Math.max(start, from) + Math.min(end, to)) / 2;
  }

  // Shifts the view by a share of its width, and scales that width.
  move(shift, scale, centre = (view.range[0] + view.range[1]) / 2) {
    const width = view.range[1] - view.range[0];
    this.zoom(within(this.picture.lanes.span, centre + shift * width, Math.max(width * scale, NARROWEST)));
  }

  // To the next burst or call `along` the lane, or to the same moment `across` in the next lane.
  step(along, across) {
    const { lanes } = this.picture;
    if (along && this.found) {
      this.found = lanes.beside(this.lane, this.found, along);
    } else {
      const time = this.middle();
      this.lane = Math.max(0, Math.min(this.lane === null ? 0 : this.lane + across, lanes.lanes.length - 1));
      const { since, last } = lanes.lanes[this.lane];
      this.found = lanes.at(this.lane, Math.max(since, Math.min(time, lanes.ends[last])));
    }
    const [start, end] = lanes.boundsOf(this.lane, this.found);
    if (end <= view.range[0] || start >= view.range[1]) this.move(0, 1, (start + end) / 2);
    this.show();
  }

  positionOf({ clientX, clientY }) {
    const { left, top } = this.picture.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  point(event) {
    const [{ picture }, [x, y]] = [this, this.positionOf(event)];
    const [lane, column] = [Math.floor(y / picture.laneHeight), Math.floor(x - picture.left)];
    const inside = picture.lanes.lanes[lane] && column >= 0 && column < picture.columns;
    [this.lane, this.found] = inside ? [lane, picture.shownAt(lane, column)] : [null, null];
    this.show();
  }

  show() {
    const { picture, lane, found } = this;
    this.outline.hidden = !found;
    if (!found) return this.say();
    const [start, end] = picture.lanes.boundsOf(lane, found).map((time) => picture.xOf(time));
    const [left, right] = [Math.max(start, picture.left), Math.min(end, picture.left + picture.columns)];
    this.outline.hidden = right < left;
    this.place(this.outline, left, right, ...picture.bandOf(lane));
    this.say(swatch(picture.colourOf(found)), picture.lanes.describe(lane, found));
  }

  place(node, left, right, top, height) {
    Object.assign(node.style, { left: `${left}px`, width: `${right - left}px`, top: `${top}px`, height: `${height}px` });
  }

  press(event) {
    this.point(event);
    this.pressed = { x: this.positionOf(event)[0], shade: this.picture.node.appendChild(styled("dragged", { display: "none" })) };
    this.picture.node.setPointerCapture(event.pointerId);
  }

  // The pixels that a drag has crossed, or nothing if it is as yet a tap.
  crossed(event) {
    const { left, columns } = this.picture;
    const ends = [this.pressed.x, this.positionOf(event)[0]].map((x) => Math.max(left, Math.min(x, left + columns)));
    return Math.abs(ends[0] - ends[1]) >= LEAST_DRAG ? ends.sort((a, b) => a - b) : null;
  }

  drag(event) {
    const [crossed, { shade }] = [this.crossed(event), this.pressed];
    shade.style.display = crossed ? "" : "none";
    if (crossed) this.place(shade, ...crossed, 0, this.picture.bottom);
  }

  release(event) {
    const crossed = this.pressed && this.crossed(event);
    this.endDrag();
    if (!crossed) return;
    const [from, to] = crossed.map((x) => this.picture.timeAt(x));
    this.forget();
    this.move(0, (to - from) / (view.range[1] - view.range[0]), (from + to) / 2);
  }

  endDrag() {
    this.pressed?.shade.remove();
    this.pressed = null;
  }
}
