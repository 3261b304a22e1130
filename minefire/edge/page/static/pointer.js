// Makes a press reach the button that the operator aimed at.

const SETTLE_MS = 700; // Longer than it takes to notice that something moved

let pointer;
let gap = 0; // Above the content. It stands in for scrolling up beyond the top of the page.
const settling = new WeakMap();

addEventListener("pointermove", (event) => (pointer = event.pointerType === "touch" ? null : event));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

// The second half of a double click would undo the first, or hit what took the button's place.
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.closest(".action") && (event.detail > 1 || button.ariaDisabled)) event.stopPropagation();
}, true);

export function underPointer(selector) {
  return pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest(selector);
}

function placesOfButtons() {
  return new Map([...document.querySelectorAll(".alarm button, #acknowledge")].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button, `${Math.round(x / 8)} ${Math.round(y / 8)} ${button.dataset.alarm}`];
  }));
}

function setGap(pixels) {
  gap = pixels;
  document.querySelector("main").style.marginTop = `${gap}px`;
}

// Runs `render`, and scrolls so that the row under the pointer stays there. An alarm's button that moved
// all the same, as under a finger, takes no press for a moment.
export function withoutJumps(render) {
  const anchor = underPointer("main button, main .alarm");
  const top = anchor?.getBoundingClientRect().top;
  const before = placesOfButtons();
  if (!scrollY) document.body.style.minHeight = "";
  if (!anchor) setGap(0);
  render();
  const shift = anchor?.offsetParent ? anchor.getBoundingClientRect().top - top : 0;
  if (Math.abs(shift) >= 1) {
    const offset = scrollY - gap + shift;
    setGap(Math.max(-offset, 0));
    document.body.style.minHeight = `${offset + innerHeight}px`;
    scrollTo(scrollX, Math.max(offset, 0));
  }
  for (const [button, place] of placesOfButtons()) {
    if (before.get(button) === place) continue;
    button.ariaDisabled = "true";
    clearTimeout(settling.get(button));
    settling.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLE_MS));
  }
}
