// Draws the tables of report/sections.py.

// A table with more characters in a row does not fit a phone, where each row then becomes a few lines.
const WIDE_TABLE = 40;
const LONG_CELL = 22;

const widthOf = (share) => `${100 * Math.min(share, 1)}%`;

// Long names may break after their separators.
const breakable = (text) => text.split(/(?<=::|\/)/).flatMap((part, i) => (i ? [element("wbr"), part] : [part]));

function stackedBar({ rows, colours, shares }) {
  const parts = rows.map(([name, figure], i) => {
    const part = styled("", { width: widthOf(shares[i]), background: colours[i] });
    return Object.assign(part, { title: `${name}: ${figure}` });
  });
  return element("div", { className: "stacked", role: "img", ariaLabel: parts.map((part) => part.title).join(", ") }, ...parts);
}

function drawRow({ columns, align }, cells, widths) {
  const head = align.indexOf("l");
  const nodes = cells.map((text, i) => {
    const node = element("td", { className: align[i] }, ...breakable(text));
    node.dataset.label = columns[i];
    node.classList.toggle("head", i === head);
    node.classList.toggle("short", widths[i] <= 9);
    node.classList.toggle("long", widths[i] > LONG_CELL);
    node.classList.toggle("blank", text === "" || text === "-");
    return node;
  });
  return element("tr", {}, ...nodes);
}

function drawTable(table, title) {
  const { columns, align, rows, colours, shares } = table;
  const widths = columns.map((_, i) => Math.max(...rows.map((cells) => cells[i].length)));
  const lines = rows.map((cells) => drawRow(table, cells, widths));
  const heads = columns.map((name, i) => element("th", { className: align[i], scope: "col" }, name));
  colours.forEach((colour, i) => lines[i].firstChild.prepend(swatch(colour)));
  const stacked = shares.length && colours.length;
  if (shares.length && !stacked) {
    heads.unshift(element("td"));
    lines.forEach((line, i) => line.prepend(element("td", { className: "bar" }, styled("", { width: widthOf(shares[i]) }))));
  }
  // One that compares its columns stays a grid, and scrolls beside its first.
  const grid = /^lr+$/.test(align) && ["", "ranks"].includes(columns[0]);
  const characters = widths.reduce((sum, width, i) => sum + Math.max(width, columns[i].length) + 1, 0);
  const node = element("table", { className: grid ? "grid" : characters > WIDE_TABLE ? "wide" : "", ariaLabel: title });
  if (columns.some(Boolean)) node.append(element("thead", {}, element("tr", {}, ...heads)));
  node.append(element("tbody", {}, ...lines));
  return [...(stacked ? [stackedBar(table)] : []), element("div", { className: "scroll" }, node)];
}
