// One region's sample, from report/timeline.py: a lane for each thread. Times here are milliseconds.

// Paul Tol's colours, apart from the clusters' own. Calls take them in order of their time in the run.
const CALL_COLOURS = ["#CC3311", "#004488", "#DDAA33", "#117733", "#AA3377", "#33BBEE", "#EE8866", "#BBCC33"];
const COMPUTE_COLOUR = "#E4E7EB";

class Lanes {
  constructor(sample) {
    Object.assign(this, sample);
    const count = this.burst.length;
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    this.laneOf = new Uint16Array(count);
    this.lanes = sample.lanes.map(([rank, thread, since, first], lane) => {
      const last = (sample.lanes[lane + 1]?.[3] ?? count) - 1;
      for (let i = first, time = since; i <= last; i++) {
        this.starts[i] = (time += this.burst[i]) / 1e6;
        this.ends[i] = (time += this.duration[i]) / 1e6;
        this.laneOf[i] = lane;
      }
      return { name: thread ? `${rank}.${thread}` : `${rank}`, rank, thread, since: since / 1e6, first, last };
    });
    this.span = [extent(this.lanes.map((lane) => lane.since))[0], extent(this.ends)[1]];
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
    if (by === "cluster") {
      const ids = [...new Set(this.cluster)].sort((a, b) => (a || Infinity) - (b || Infinity));
      const legend = [...new Map(ids.map((id) => [clusterColour(id), legendName(id)])), [data.colours.mpi, "MPI"]];
      const places = new Map(ids.map((id) => [id, legend.findIndex(([colour]) => colour === clusterColour(id))]));
      return [legend, ({ index, inCall }) => (inCall ? legend.length - 1 : places.get(this.cluster[index]))];
    }
    const named = data.calls.slice(0, CALL_COLOURS.length).filter((name) => this.calls.includes(name));
    const legend = [[COMPUTE_COLOUR, "Compute"], ...named.map((name) => [CALL_COLOURS[data.calls.indexOf(name)], name])];
    if (named.length < this.calls.length) legend.push([data.colours.mpi, "Other calls"]);
    const places = this.calls.map((name) => named.indexOf(name) + 1 || legend.length - 1);
    return [legend, ({ index, inCall }) => (inCall ? places[this.call[index]] : 0)];
  }

  describe(lane, time) {
    const found = this.at(lane, time);
    if (!found) return "";
    const { index, inCall } = found;
    const { rank, thread } = this.lanes[lane];
    const who = `Rank ${rank}${thread ? `, thread ${thread}` : ""}`;
    const call = `${this.calls[this.call[index]]} at ${data.sites[this.sites[this.site[index]]]}`;
    if (!inCall) {
      return `${who}: ${clusterName(this.cluster[index])}, ${formatTime(this.burst[index] / 1e9)}, before ${call}`;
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
