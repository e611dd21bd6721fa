// While the job runs, the page loads itself again, but not under the reader's hands.

const REFRESH_SECONDS = 10;

whenDrawn.push(() => {
  if (view.scroll) scrollTo(0, view.scroll);
  if (data.state !== "running") return;
  const updated = new Date(data.updated);
  const stale = Date.now() - updated > 1000 * data.stale_after;
  const live = element("input", { type: "checkbox", checked: true });
  const news = stale
    ? `Not updated since ${updated.toLocaleString()}: the job may have been killed. `
    : `Updated at ${updated.toLocaleTimeString()}. `;
  document.querySelector("#verdict").append(element("p", { className: "note" }, news, element("label", {}, live, " Keep refreshing")));

  let busy = Date.now();
  for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (busy = Date.now()), true);
  setInterval(() => {
    if (!live.checked || document.hidden || Date.now() - busy < 1000 * REFRESH_SECONDS) return;
    history.replaceState({ ...view, scroll: scrollY }, "");
    location.reload();
  }, 1000);
});
