// The traffic follows its newest row until the reader takes hold of it, and then stays put.
const traffic = document.getElementById("traffic");
const follow = document.getElementById("follow");
let isPressed = false;
let ownScrollTop = 0;
// Scrolling goes by whole pixels. The next change makes the rest good, or it would add up.
let slip = 0;

function scrollTraffic(top) {
  traffic.scrollTop = top;
  ownScrollTop = traffic.scrollTop;
}

function setFollowing(wanted) {
  follow.checked = wanted;
  if (wanted) scrollTraffic(traffic.scrollHeight);
}

// A scroll event comes a frame late, so this also runs before each change.
function noticeScroll() {
  if (traffic.scrollTop < ownScrollTop - 1 && traffic.scrollTop + traffic.clientHeight < traffic.scrollHeight - 2) follow.checked = false;
  ownScrollTop = traffic.scrollTop;
}

function rowsInSight() {
  const box = traffic.getBoundingClientRect();
  return [...traffic.querySelectorAll(ROW)].filter((row) => {
    const { top, bottom } = row.getBoundingClientRect();
    return bottom > box.top && top < box.bottom;
  });
}

// Runs `change`, which is told what is being read, and puts the reader back where they were.
function keepingPlace(change) {
  noticeScroll();
  if (follow.checked) {
    change(() => false);
    return scrollTraffic(traffic.scrollHeight);
  }
  const inSight = rowsInSight();
  const isHeld = (row) => row.contains(document.activeElement) || getSelection().containsNode(row, true);
  const requests = inSight.filter((row) => row.id);
  const anchor = requests.find(isHeld) ?? requests[0] ?? traffic;
  const topOf = (element) => element.getBoundingClientRect().top;
  const [box, place] = [topOf(traffic), topOf(anchor) - slip];
  change((node) => node.matches(".row") && (node.open || inSight.includes(node) || isHeld(node)));
  // A new finding above would push the whole box down. What the page cannot scroll, the box does.
  const isPinned = isHeld(traffic) || traffic.matches(":hover");
  if (isPinned) scrollBy(0, topOf(traffic) - box);
  if (anchor === traffic || !anchor.isConnected) return;
  const offBy = () => topOf(anchor) - place - (isPinned ? 0 : topOf(traffic) - box);
  scrollTraffic(traffic.scrollTop + offBy());
  slip = Math.abs(offBy()) < 1 ? offBy() : 0;
}

function showRow(row) {
  setFollowing(false);
  row.open = true;
  // Of a row that is taller than the box, the start is what counts.
  const summary = row.querySelector("summary");
  for (const part of [row, summary]) part.scrollIntoView({ block: "nearest" });
  summary.focus({ preventScroll: true });
}

follow.addEventListener("change", () => setFollowing(follow.checked));
traffic.addEventListener("scroll", noticeScroll);
traffic.addEventListener("pointerdown", ({ target }) => target.closest(ROW) && setFollowing(false));
traffic.addEventListener("focusin", ({ target }) => target !== traffic && setFollowing(false));
// Nothing may move between the press and the release, or there is no click. A context menu or
// a drop-down list swallows the release.
addEventListener("pointerdown", ({ button, target }) => (isPressed = button === 0 && !target.closest("select")));
addEventListener("pointermove", ({ buttons }) => (isPressed &&= buttons !== 0));
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(type, () => (isPressed = false));
