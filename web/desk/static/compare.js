// Linked zoom: the frames of a pair always show the same part of their shared view.

const MOST_ZOOM = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function link(pair) {
  const frames = [...pair.querySelectorAll("svg.frame")];
  if (!frames.length) return;
  const [left, top, whole] = frames[0].getAttribute("viewBox").split(" ").map(Number);
  let [x, y, side] = [left, top, whole];

  function move(dx, dy) {
    x = clamp(x + dx, left, left + whole - side);
    y = clamp(y + dy, top, top + whole - side);
    frames.forEach((frame) => frame.setAttribute("viewBox", `${x} ${y} ${side} ${side}`));
    pair.classList.toggle("zoomed", side < whole);
    pair.style.setProperty("--mark-size", Math.sqrt(side / whole));
  }

  function zoom(factor, about = { x: x + side / 2, y: y + side / 2 }) {
    const before = side;
    side = factor ? clamp(side / factor, whole / MOST_ZOOM, whole) : whole;
    move((about.x - x) * (1 - side / before), (about.y - y) * (1 - side / before));
  }

  for (const frame of frames) {
    const at = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(frame.getScreenCTM().inverse());
    let grip;
    frame.tabIndex = 0;
    frame.onpointerdown = (event) => {
      grip = at(event);
      frame.setPointerCapture(event.pointerId);
    };
    frame.onlostpointercapture = () => (grip = null);
    frame.onpointermove = (event) => grip && move(grip.x - at(event).x, grip.y - at(event).y);
    frame.ondblclick = (event) => zoom(side < whole / 3 ? 0 : 2, at(event));
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return; // as a touchpad's pinch comes; a plain wheel scrolls the page
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.15 : 1 / 1.15, at(event));
    }, { passive: false });
    frame.onkeydown = (event) => {
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (factor !== undefined) zoom(factor);
      else if (event.key in ARROWS && side < whole) move(...ARROWS[event.key].map((way) => (way * side) / 8));
      else return;
      event.preventDefault();
    };
  }
  pair.querySelectorAll("[data-zoom]").forEach((button) => (button.onclick = () => zoom(Number(button.dataset.zoom))));
  pair.querySelectorAll("[data-sets]").forEach((slider) => (slider.oninput = () => pair.style.setProperty(slider.dataset.sets, slider.value)));
  pair.onpointerover = ({ target }) => {
    const number = target.closest("[data-mark]")?.dataset.mark;
    pair.querySelectorAll("[data-mark]").forEach((mark) => mark.classList.toggle("lit", mark.dataset.mark === number));
  };
}

document.querySelectorAll(".pair").forEach(link);
