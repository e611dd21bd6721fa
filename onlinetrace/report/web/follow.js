// The page of a running job. It reads the files that report/page.py keeps beside it, and draws them in place.

const POLL_MILLISECONDS = 1000;
const files = readBlock("files");

window.receive = (value) => (document.currentScript.received = value);

// Gives undefined for a file that cannot be read.
function loadFile(address) {
  return new Promise((resolve) => {
    const done = () => (script.remove(), resolve(script.received));
    const script = document.head.appendChild(element("script", { src: address, onload: done, onerror: done }));
  });
}

class MissingBlock extends Error {}

findBlock = async (name) => {
  const block = await loadFile(`${encodeURIComponent(files.blocks)}/${name}.js?${Date.now()}`);
  if (!block) throw new MissingBlock(name);
  return block;
};

// The job's clock may differ from the reader's. So once the page has seen news arrive, it goes by its own silence.
function newsOf(latest, age) {
  if (!latest) {
    return `This is the page of a job that has not ended, and it cannot read ${files.data} beside it. ` +
      "Open it in its run folder, or make a file that stands alone: onlinetrace report DIR --html FILE.html";
  }
  const updated = `Updated ${new Date(latest.updated).toLocaleString()}, ${formatAge(age)} ago.`;
  if (age <= latest.stale_after) return updated;
  return `${updated} A report is due every ${formatTime(latest.stale_after)}: the job has been killed, or its folder is out of reach.`;
}

async function follow() {
  const [alarm, news] = [element("a", { href: "#ending", ariaLive: "assertive", hidden: true }), element("span")];
  const following = element("input", { type: "checkbox", checked: true });
  document.getElementById("bar").append(element("div", { id: "live" }, alarm, news, element("label", {}, following, " Keep refreshing")));
  let [latest, heard, shown] = [null, Date.now(), null];

  async function poll() {
    const next = await loadFile(`${encodeURIComponent(files.data)}?${Date.now()}`);
    if (next?.ended) {
      news.textContent = "The job has ended.";
      if (!following.checked) return;
      return location.reload();
    }
    if (next && JSON.stringify(next) !== JSON.stringify(latest)) [latest, heard] = [next, latest ? Date.now() : Date.parse(next.updated)];
    const age = Math.max((Date.now() - heard) / 1000, 0);
    isSilent = latest && age > latest.stale_after;
    const ending = latest?.sections.find((section) => section.key === "ending");
    await inPlace(() => {
      news.textContent = newsOf(latest, age);
      if (shown) drawHeading();
      if (ending && alarm.textContent !== ending.title) alarm.textContent = ending.title;
      alarm.hidden = !ending;
    });
    // A drag is not disturbed. Plotly covers the page during one.
    if (latest === shown || !following.checked || document.querySelector(".dragcover, .dragged")) return;
    await draw(latest);
    shown = latest;
  }

  for (;;) {
    // A block may have been replaced since the data named it, or a shared file system may show it late.
    await poll().catch((error) => error instanceof MissingBlock || reportError(error));
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}
