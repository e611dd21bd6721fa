// The flame graph of report/flame.py. Each function is a button, beneath its caller.

const FLAME_KINDS = {
  own: ["The application", "#F2B134"],
  library: ["Libraries", "#9CC9E8"],
  call: ["MPI", "#CDB9E8"],
  other: ["Waiting, and the rest", "#D3D8DF"],
};
const THINNEST = 0.004; // of the width; a function that is thinner shows once its caller is widened
const FLAME_HINT = "Width is CPU time, over all threads. A function's callees are beneath it. Click one to widen it, and the top row to see all again.";

painters.flame = (parent) => {
  const choice = element("select", { ariaLabel: "What the flame graph shows", onchange: () => show({ title: choice.value }) });
  addDiv(parent, "controls").append(choice);
  const [graph, legend] = [addDiv(parent, "flame"), addDiv(parent, "legend")];
  const readout = parent.appendChild(element("p", { className: "readout", ariaLive: "polite" }, FLAME_HINT));
  legend.append(...Object.values(FLAME_KINDS).map(([name, colour]) => element("span", {}, swatch(colour), name)));
  let drawn;

  function show(chosen) {
    view.flame = chosen;
    draw();
  }

  function draw() {
    const { functions, nodes, graphs } = data.flame;
    // A later report numbers the nodes anew, so the widened function is remembered by its path of names.
    const { title, path = [] } = view.flame ?? {};
    const { title: shown, time, widths } = graphs.find((listed) => listed.title === title) ?? graphs[0];
    const state = JSON.stringify([data.flame, shown, path]);
    if (state === drawn) return;
    drawn = state;
    choice.replaceChildren(...graphs.map((listed) => new Option(listed.title, listed.title, false, listed.title === shown)));
    const callees = new Map();
    for (const node of Object.keys(widths).map(Number).sort((a, b) => widths[b] - widths[a])) {
      callees.set(nodes[node][0], [...(callees.get(nodes[node][0]) ?? []), node]);
    }
    const hadFocus = graph.contains(document.activeElement);
    let widened;

    // `scale` is the share that the whole width stands for.
    function box(node, names, scale) {
      const { name, label, where, kind } = node === null ? { name: shown, label: shown } : functions[nodes[node][1]];
      const [share, below] = [widths[node] ?? 1, callees.get(node) ?? []];
      const text = `${name}${where ? ` (${where})` : ""}: ${(100 * share).toFixed(1)}%, ${formatTime(share * time)}`;
      const bar = button(label, text, () => show({ title: shown, path: names }));
      Object.assign(bar, { tabIndex: -1, onpointerenter: () => (readout.textContent = text), onfocus: () => (readout.textContent = text) });
      bar.style.background = (FLAME_KINDS[kind] ?? FLAME_KINDS.other)[1];
      if (names.length <= path.length) widened = bar;
      const nameOf = (callee) => functions[nodes[callee][1]].name;
      const onPath = below.find((callee) => nameOf(callee) === path[names.length]);
      const row = element("div");
      for (const callee of onPath === undefined ? below.filter((shown) => widths[shown] >= THINNEST * scale) : [onPath]) {
        const inner = row.appendChild(box(callee, [...names, nameOf(callee)], callee === onPath ? widths[callee] : scale));
        inner.style.width = onPath === undefined ? `${(100 * widths[callee]) / share}%` : "100%";
      }
      return element("div", {}, bar, row);
    }

    graph.replaceChildren(box(null, [], 1));
    widened.tabIndex = 0;
    if (hadFocus) widened.focus({ preventScroll: true });
  }

  const moveTo = (find) => (event) => find(event.target.parentNode)?.querySelector("button")?.focus();
  onKeys(graph, {
    ArrowLeft: moveTo((node) => node.previousElementSibling),
    ArrowRight: moveTo((node) => node.nextElementSibling),
    ArrowDown: moveTo((node) => node.lastElementChild),
    ArrowUp: moveTo((node) => node.parentNode !== graph && node.parentNode.parentNode || null),
    Escape: () => show({ title: view.flame?.title }),
  });
  return draw;
};
