() => {
  const found = [];
  const all = (selector, root = document) => [...root.querySelectorAll(selector)].filter((node) => node.getBoundingClientRect().width);
  const box = (node) => node.getBoundingClientRect();
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5;
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) found.push("the page scrolls sideways");
  for (const section of all("section")) {
    const fault = (what, node) => found.push(`${section.id}: ${what}: ${node.textContent.slice(0, 40)}`);
    for (const node of all("p, pre, .legend > *, .controls > *, .main-svg, canvas, table:not(.grid), .printing table", section)) {
      if (box(node).right > box(section).right + 1) fault("too wide", node);
    }
    for (const plot of all(".js-plotly-plot", section)) {
      const labels = all(".xtick text, .ytick text, [class$=tick] text, .infolayer text", plot);
      for (const [i, label] of labels.entries()) {
        const [own, whole] = [box(label), box(plot)];
        if (own.left < whole.left - 2 || own.right > whole.right + 2 || own.bottom > whole.bottom + 2) fault("cut off", label);
        if (labels.slice(i + 1).some((other) => overlap(own, box(other)))) fault("overprinted", label);
      }
      const areas = all(".nsewdrag", plot).map(box);
      const width = Math.max(...areas.map((area) => area.right)) - Math.min(...areas.map((area) => area.left));
      if (areas.length && section.id !== "traffic" && width < 0.6 * box(section).width) fault("squeezed", plot);
    }
    for (const node of all("h2, p, td, th, .xtick text, .infolayer text", section)) {
      const style = getComputedStyle(node);
      const ratio = luminance(node instanceof SVGElement ? style.fill : style.color) / luminance(getComputedStyle(section).backgroundColor);
      if (Math.max(ratio, 1 / ratio) < 4.5) fault("too faint", node);
    }
  }
  return found;
}
