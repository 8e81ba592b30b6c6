// Keeps a part of the page still while someone may be about to choose from it.

const AFTER_TOUCH_MS = 4000; // a finger does not hover: it scrolls, lifts, and then taps

export class Hold {
  #region;
  #isPointedAt = false;
  #isTouched = false;
  #touchTimer;
  #waiting = null;

  constructor(region) {
    this.#region = region;
    const on = (type, action) => region.addEventListener(type, action, { passive: true });
    on("pointerenter", (event) => (this.#isPointedAt = event.pointerType !== "touch"));
    on("pointerleave", () => {
      this.#isPointedAt = false;
      this.#release();
    });
    on("touchstart", () => {
      clearTimeout(this.#touchTimer);
      this.#isTouched = true;
    });
    on("touchend", () => this.#lift());
    on("touchcancel", () => this.#lift());
    on("focusout", () => setTimeout(() => this.#release())); // once the focus has arrived elsewhere
  }

  // Draws now, or else when the region is let go. This replaces any update that waits; null drops it.
  update(draw) {
    this.#waiting = draw;
    if (!draw) this.#region.classList.remove("held");
    this.#release();
  }

  // For a change that the user asked for.
  force(draw) {
    this.#waiting = null;
    this.#region.classList.remove("held");
    draw();
  }

  #lift() {
    clearTimeout(this.#touchTimer);
    this.#touchTimer = setTimeout(() => {
      this.#isTouched = false;
      this.#release();
    }, AFTER_TOUCH_MS);
  }

  #release() {
    if (!this.#waiting) return;
    const isInUse = this.#isPointedAt || this.#isTouched || this.#region.querySelector("a:focus-visible");
    if (isInUse && this.#region.querySelector("[data-word]")) this.#region.classList.add("held");
    else this.force(this.#waiting);
  }
}
