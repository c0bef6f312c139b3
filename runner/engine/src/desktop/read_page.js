// Gives the page as its scripts have left it, once it has loaded and has not changed for `calm` ms.
async (calm) => {
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  let hasChanged = calm > 0;
  const observer = new MutationObserver(() => (hasChanged = true));
  observer.observe(document, { subtree: true, childList: true, characterData: true });
  for (let round = 0; round < 12 && hasChanged; round++) {
    hasChanged = document.readyState !== "complete";
    await pause(calm);
  }
  observer.disconnect();
  const shadowsIn = (root) =>
    [...root.querySelectorAll("*")].flatMap((it) => (it.shadowRoot ? [it.shadowRoot, ...shadowsIn(it.shadowRoot)] : []));
  return {
    body: document.documentElement.getHTML({ shadowRoots: shadowsIn(document) }),
    status: performance.getEntriesByType("navigation")[0]?.responseStatus,
    isHtml: document.contentType.includes("html"),
    text: document.body?.textContent,
  };
}
