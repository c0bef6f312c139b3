// The button that copies the command beside it.
async function copy(command) {
  try {
    await navigator.clipboard.writeText(command.textContent);
    return true;
  } catch {
    // A page that is served over plain HTTP has no clipboard, and one in a frame may be refused it.
    getSelection().selectAllChildren(command);
    return document.execCommand("copy");
  }
}

addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const label = (target.dataset.label ??= target.textContent);
  target.textContent = (await copy(target.previousElementSibling)) ? "Copied" : "Selected";
  target.addEventListener("blur", () => (target.textContent = label), { once: true });
});
