// The page's data, and the nodes that all scripts make. Strings reach the page only as text nodes.

const readBlock = (id) => JSON.parse(document.getElementById(id).textContent);
let data;
// What the reader has chosen. It outlives a reload.
const view = { zoom: {}, ...history.state };

function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function styled(className, style) {
  const node = element("span", { className });
  Object.assign(node.style, style);
  return node;
}

const swatch = (colour) => styled("swatch", { background: colour });
const button = (label, title, onclick) => element("button", { title, ariaLabel: title, onclick }, label);
const addDiv = (parent, className = "") => parent.appendChild(element("div", { className }));
const addNote = (parent, text = "") => parent.appendChild(element("p", { className: "note" }, text));

// Runs `actions[key]` for a key that is pressed on the node. The browser's own shortcuts stay its own.
function onKeys(node, actions) {
  node.onkeydown = (event) => {
    const action = actions[event.key === "=" ? "+" : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  };
}
