// Keeps what the reader looks at where it is: through an update, and through a reload.

// That node, and how far down the window it is. It is the section that fills most of the window, or its plots.
function readersPlace() {
  const visible = (node) => {
    const { top, bottom } = node.getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, 0);
  };
  const [section] = [...document.querySelectorAll("section")].sort((a, b) => visible(b) - visible(a));
  if (!section || scrollY <= 0) return null;
  const node = [section.querySelector(".plots"), section].find((part) => visible(part) > 0) ?? section;
  return { id: node.id, top: node.getBoundingClientRect().top };
}

// Makes a change without moving what the reader looks at. The reader may scroll meanwhile.
async function inPlace(change) {
  const [place, scrolled] = [readersPlace(), scrollY];
  const changing = change();
  const node = place && document.getElementById(place.id);
  let was = place?.top + scrolled;
  const settle = (from) => {
    if (!node?.isConnected) return;
    const now = node.getBoundingClientRect().top + scrollY;
    if (Math.abs(now - was) < 1) return;
    scrollTo(scrollX, from + now - was);
    was = now;
  };
  settle(scrolled);
  await changing;
  settle(scrollY);
}

// The browser cannot do this itself, since the page is still empty when it tries.
function returnToPlace() {
  const place = view.place;
  const node = document.getElementById(place ? place.id : place === null ? "" : location.hash.slice(1));
  if (place && node) scrollBy(0, node.getBoundingClientRect().top - place.top);
  else node?.scrollIntoView();
  delete view.place;
  history.scrollRestoration = "auto";
}

addEventListener("beforeunload", () => {
  history.scrollRestoration = "manual";
  history.replaceState({ place: readersPlace(), ...view }, "");
});
