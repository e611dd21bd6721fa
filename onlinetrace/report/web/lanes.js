// One region's sample, from report/timeline.py: a lane for each thread. Times here are milliseconds.

// Paul Tol's colours, apart from the clusters' own. Calls take them in order of their time in the run.
const CALL_COLOURS = ["#CC3311", "#3B6FB6", "#DDAA33", "#117733", "#AA3377", "#33BBEE", "#EE8866", "#BBCC33"];
const SPAN_KINDS = {
  compute: ["#5B7C99", "A thread works"],
  wait: ["#F3D9A4", "A thread waits"],
  runtime: ["#A9B8C6", "A call of the device's runtime"],
  kernel: ["#2E8B6F", "A kernel"],
  copy: ["#8E6BBF", "A copy"],
  collective: ["#D9822B", "A collective"],
};

// Lanes whose gaps and durations follow each other, with their entries' times. `from` is the number of the first.
function lanesOf(listed, gaps, durations, from, starts, ends) {
  return listed.map(([rank, thread, since, first], lane) => {
    const last = (listed[lane + 1]?.[3] ?? gaps.length) - 1;
    for (let i = first, time = since; i <= last; i++) {
      starts[from + i] = (time += gaps[i]) / 1e6;
      ends[from + i] = (time += durations[i]) / 1e6;
    }
    return { rank, thread, since: since / 1e6, first: from + first, last: from + last };
  });
}

// Calls are numbered first, and then the spans of threads and devices.
class Lanes {
  constructor(sample) {
    Object.assign(this, { spanLanes: [], spanGap: [], ...sample });
    const count = this.burst.length;
    this.starts = new Float64Array(count + this.spanGap.length);
    this.ends = new Float64Array(this.starts.length);
    const calling = lanesOf(sample.lanes, this.burst, this.duration, 0, this.starts, this.ends);
    const team = lanesOf(this.spanLanes, this.spanGap, this.spanDuration, count, this.starts, this.ends);
    this.lanes = [
      ...calling.map((lane) => ({ ...lane, name: lane.thread ? `${lane.rank}.${lane.thread}` : `${lane.rank}` })),
      ...team.map((lane) => ({ ...lane, name: `${lane.rank}, ${lane.thread}` })),
    ].sort((a, b) => a.rank - b.rank);
    this.laneOf = new Uint16Array(this.starts.length);
    this.lanes.forEach(({ first, last }, lane) => this.laneOf.fill(lane, first, last + 1));
    this.span = [extent(this.lanes.map((lane) => lane.since))[0], extent(this.ends)[1]];
  }

  // The kind and the name of the span with this number, or nothing for a call.
  spanAt(index) {
    const at = index - this.burst.length;
    return at < 0 ? null : [this.spanKind[at], this.spanName[at]].map((text) => this.spanTexts[text]);
  }

  // The call that a lane is in at that time, or that ends the burst which it is in.
  at(lane, time) {
    let { first, last, since } = this.lanes[lane];
    if (time < since || time > this.ends[last]) return null;
    while (first < last) {
      const middle = (first + last) >> 1;
      if (this.ends[middle] < time) first = middle + 1;
      else last = middle;
    }
    return { index: first, inCall: time >= this.starts[first] };
  }

  // The legend, and a function that gives the place in it of what `at` found.
  colouring(by) {
    const [legend, placeOf] = this.colouringOfCalls(by);
    if (!this.spanLanes.length) return [legend, placeOf];
    const kinds = Object.keys(SPAN_KINDS).filter((kind) => this.spanTexts.includes(kind));
    const placeOfSpan = ({ index, inCall }) => (inCall ? legend.length + kinds.indexOf(this.spanAt(index)[0]) : null);
    return [[...legend, ...kinds.map((kind) => SPAN_KINDS[kind])], (found) => (found.index < this.burst.length ? placeOf(found) : placeOfSpan(found))];
  }

  colouringOfCalls(by) {
    if (by === "cluster") {
      const ids = [...new Set(this.cluster)].sort((a, b) => (a || Infinity) - (b || Infinity));
      const legend = [...new Map(ids.map((id) => [clusterColour(id), legendName(id)])), [data.colours.call, `In ${data.callsName}`]];
      const places = new Map(ids.map((id) => [id, legend.findIndex(([colour]) => colour === clusterColour(id))]));
      return [legend, ({ index, inCall }) => (inCall ? legend.length - 1 : places.get(this.cluster[index]))];
    }
    const named = data.calls.slice(0, CALL_COLOURS.length).filter((name) => this.calls.includes(name));
    const legend = [[themeColour("idle"), "Compute"], ...named.map((name) => [CALL_COLOURS[data.calls.indexOf(name)], name])];
    if (named.length < this.calls.length) legend.push([data.colours.call, "Other calls"]);
    const places = this.calls.map((name) => named.indexOf(name) + 1 || legend.length - 1);
    return [legend, ({ index, inCall }) => (inCall ? places[this.call[index]] : 0)];
  }

  // When what `at` found begins and ends.
  boundsOf(lane, { index, inCall }) {
    const { first, since } = this.lanes[lane];
    return inCall ? [this.starts[index], this.ends[index]] : [index > first ? this.ends[index - 1] : since, this.starts[index]];
  }

  // The next burst, call or span of the lane in that direction, which is 1 or -1. At the lane's end, the same.
  beside(lane, found, direction) {
    const { first, last } = this.lanes[lane];
    for (let place = 2 * found.index + found.inCall + direction; place >= 2 * first && place <= 2 * last + 1; place += direction) {
      const next = { index: place >> 1, inCall: place % 2 === 1 };
      const [start, end] = this.boundsOf(lane, next);
      if (end > start && (next.inCall || !this.spanAt(next.index))) return next;
    }
    return found;
  }

  callAt(index) {
    return `${this.calls[this.call[index]]} at ${data.sites[this.sites[this.site[index]]]}`;
  }

  describe(lane, { index, inCall }) {
    const { rank, thread, first } = this.lanes[lane];
    const [kind, name] = this.spanAt(index) ?? [];
    if (kind) {
      const length = formatTime((this.ends[index] - this.starts[index]) / 1000);
      return `Rank ${rank}, ${thread}: ${inCall ? `${kind}, ${name.slice(0, 120)}, ${length}` : "no span"}`;
    }
    const who = `Rank ${rank}${thread ? `, thread ${thread}` : ""}`;
    const call = this.callAt(index);
    if (!inCall) {
      const cluster = this.cluster[index];
      const name = cluster ? `, in cluster ${cluster}${data.clusters[cluster] ? ` (${data.clusters[cluster]})` : ""}` : "";
      const after = index > first ? `after ${this.callAt(index - 1)} and ` : "";
      return `${who}: a burst of ${formatTime(this.burst[index] / 1e9)}${name}, ${after}before ${call}`;
    }
    const messages = [...this.sender.keys()].filter((m) => this.sender[m] === index || this.receiver[m] === index);
    const said = messages.slice(0, 3).map((m) => {
      const [way, other] = this.sender[m] === index ? ["to", this.receiver[m]] : ["from", this.sender[m]];
      return `; ${formatSize(this.size[m])} ${way} rank ${this.lanes[this.laneOf[other]].rank}`;
    });
    return `${who}: ${call}, ${formatTime(this.duration[index] / 1e9)}${said.join("")}${messages.length > 3 ? "; …" : ""}`;
  }

  // Each message in the range as [sent, sender's lane, received, receiver's lane].
  messages([from, to]) {
    return Array.from(this.sender, (send, m) => {
      const receive = this.receiver[m];
      return [this.starts[send], this.laneOf[send], Math.max(this.ends[receive], this.starts[send]), this.laneOf[receive]];
    }).filter(([sent, , received]) => received >= from && sent <= to);
  }
}
