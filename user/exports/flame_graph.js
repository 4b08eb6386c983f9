// Zooms a flame graph to the frame that is clicked. Each frame is a nested <svg>.
"use strict";

/** @param {Element} frame @returns {number[]} its left edge and width in percent, and its y */
function placeOf(frame) {
  if (!frame.hasAttribute("data-place")) {
    const place = ["x", "width", "y"].map((name) => frame.getAttribute(name));
    frame.setAttribute("data-place", place.join(" "));
  }
  return String(frame.getAttribute("data-place")).split(" ").map(parseFloat);
}

/** @param {Element} graph @param {Element} chosen */
function zoom(graph, chosen) {
  const [left, width] = placeOf(chosen);
  for (const frame of Array.from(graph.querySelectorAll(".frame"))) {
    const [x, size] = placeOf(frame);
    const from = Math.max(((x - left) / width) * 100, 0);
    const to = Math.min(((x + size - left) / width) * 100, 100);
    frame.setAttribute("x", `${from}%`);
    frame.setAttribute("width", `${Math.max(to - from, 0)}%`);
  }
}

for (const graph of Array.from(document.querySelectorAll(".flames"))) {
  graph.addEventListener("click", (event) => {
    const frame = /** @type {Element} */ (event.target).closest(".frame");
    if (frame) zoom(graph, frame);
  });
}
