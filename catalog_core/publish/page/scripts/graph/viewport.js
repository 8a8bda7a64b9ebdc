// Panning and zooming, by mouse, touch and keyboard.

const MARGIN = 24;
const LEGIBLE = 0.7;
const LEGIBLE_ON_A_PHONE = 0.9;
const PHONE_WIDTH = 600;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const fillsScreen = () => document.documentElement.classList.contains("filled");

class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  pointers = new Map();
  travelled = 0;

  /** `frame` shows a part of `world`. In a page that scrolls, the wheel is ours only once we have the focus. */
  constructor(frame, world, { inScrollingPage }) {
    Object.assign(this, { frame, world, inScrollingPage });
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    frame.addEventListener("keydown", (event) => this.key(event));
    frame.addEventListener("focusin", (event) => this.reveal(event.target));
    frame.addEventListener("pointerdown", (event) => this.press(event));
    frame.addEventListener("pointermove", (event) => this.drag(event));
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
      frame.addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    }
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.world.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
  }

  /** The point of the frame at `x` and `y` stays where it is. */
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const ratio = clamp(this.scale * factor, Math.min(0.2, this.scaleToFit()), 2.5) / this.scale;
    this.scale *= ratio;
    this.pan((this.x - x) * (ratio - 1), (this.y - y) * (ratio - 1));
  }

  scaleToFit() {
    const { clientWidth, clientHeight } = this.frame;
    return Math.min(
      1,
      (clientWidth - 2 * MARGIN) / this.bounds.width,
      (clientHeight - 2 * MARGIN) / this.bounds.height,
    );
  }

  get narrow() {
    return this.frame.clientWidth < PHONE_WIDTH;
  }

  /** Show all of a drawing if it can still be read, and else the part around one card. */
  start(card) {
    const least = this.narrow ? LEGIBLE_ON_A_PHONE : LEGIBLE;
    const whole = this.scaleToFit();
    const part = clamp((this.frame.clientWidth - 2 * MARGIN) / this.bounds.width, least, 0.9);
    const scale = whole >= least ? whole : part;
    // Of a card that is taller than the frame, the head matters most.
    const seen = Math.min(card.height, (this.frame.clientHeight - 2 * MARGIN) / scale);
    this.show(scale, card.x + card.width / 2, card.y + seen / 2);
  }

  moveTo({ x, y, scale }) {
    Object.assign(this, { x, y, scale });
    this.pan(0, 0);
  }

  /** Move the drawing so that `node` is at a place on the screen. */
  pin(node, { left, top }) {
    const now = node.getBoundingClientRect();
    this.pan(left - now.left, top - now.top);
  }

  fit() {
    this.show(this.scaleToFit(), 0, 0);
  }

  /** Centre a point, as far as that leaves no side of the frame needlessly empty. */
  show(scale, x, y) {
    const offset = (room, first, size, middle) =>
      size * scale <= room - 2 * MARGIN + 1
        ? (room - size * scale) / 2 - first * scale
        : clamp(room / 2 - middle * scale, room - MARGIN - (first + size) * scale, MARGIN - first * scale);
    this.scale = scale;
    this.x = Math.round(offset(this.frame.clientWidth, this.bounds.x, this.bounds.width, x));
    this.y = Math.round(offset(this.frame.clientHeight, this.bounds.y, this.bounds.height, y));
    this.pan(0, 0);
  }

  /** Bring what the Tab key has reached into the frame. */
  reveal(node) {
    if (node === this.frame || !node.matches(":focus-visible")) return;
    const [inner, outer] = [node.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    const shift = (low, high) =>
      inner[low] >= outer[low] && inner[high] <= outer[high]
        ? 0
        : clamp(0, outer[low] + MARGIN - inner[low], outer[high] - MARGIN - inner[high]);
    this.pan(shift("left", "right"), shift("top", "bottom"));
    node.scrollIntoView({ block: "nearest" }); // The frame itself may be partly off the screen.
  }

  wheel(event) {
    const pinching = event.ctrlKey || event.metaKey;
    if (this.inScrollingPage && !fillsScreen() && !pinching && !this.frame.matches(":focus-within")) return;
    event.preventDefault();
    const { x, y } = this.locate(event);
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(-event.deltaX, 0);
    else this.zoom(Math.exp(-clamp(event.deltaY * (pinching ? 0.01 : 0.002), -0.25, 0.25)), x, y);
  }

  key(event) {
    const actions = {
      ArrowLeft: () => this.pan(60, 0),
      ArrowRight: () => this.pan(-60, 0),
      ArrowUp: () => this.pan(0, 60),
      ArrowDown: () => this.pan(0, -60),
      "+": () => this.zoom(1.25),
      "=": () => this.zoom(1.25),
      "-": () => this.zoom(0.8),
      0: () => this.fit(),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  press(event) {
    if (event.button) return;
    this.pointers.set(event.pointerId, this.locate(event));
    this.travelled = 0;
  }

  drag(event) {
    const [before, now] = [this.pointers.get(event.pointerId), this.locate(event)];
    if (!before) return;
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    const other = [...this.pointers.values()].find((each) => each !== before);
    this.pointers.set(event.pointerId, now);
    this.travelled += distance(before, now);
    // Once captured, the pointer no longer clicks the card on which the drag began.
    if (this.travelled > 5) this.frame.setPointerCapture(event.pointerId);
    if (other) this.zoom(distance(now, other) / (distance(before, other) || 1), other.x, other.y);
    else this.pan(now.x - before.x, now.y - before.y);
  }

  locate(event) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}
