// Swaps in a newly drawn page, keeping the reader's place and any text that they have selected.
const SECONDS = 5;

async function refresh() {
  try {
    if (document.hidden || !getSelection().isCollapsed) return;
    const response = await fetch(location.href, { cache: "no-store" });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const places = [...document.querySelectorAll(".scroll")].map((box) => [
      box.id,
      box.scrollLeft,
      box.scrollTop,
    ]);
    document.querySelector("main").replaceWith(page.querySelector("main"));
    for (const [id, left, top] of places) document.getElementById(id)?.scrollTo(left, top);
    document.title = page.title;
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  } finally {
    setTimeout(refresh, SECONDS * 1000);
  }
}

setTimeout(refresh, SECONDS * 1000);
