// The overlay, on the recording's clock. Its own starts at zero, and has long gaps shortened.

const NUDGE = 0.001; // seconds past a frame's rounded time, so that it shows and not the one before

class Player {
  time = 0;
  #element = $("#player video");
  #video;
  #onTime;
  #watching;

  constructor(onTime) {
    this.#onTime = onTime;
    this.#element.onerror = () => this.#show(false);
  }

  load(video, overlay) {
    this.#video = video;
    this.time = video.start;
    this.#show(Boolean(overlay));
    if (overlay) this.#element.src = overlay;
    this.#watch();
  }

  unload() {
    this.#element.cancelVideoFrameCallback(this.#watching);
    this.#element.removeAttribute("src");
    this.#element.load();
  }

  seek(time, { play }) {
    const { start, end, step, clock } = this.#video;
    this.time = clamp(time, start, end - step);
    const index = Math.max(0, clock.findLastIndex(([recorded]) => recorded <= this.time + NUDGE));
    const [recorded, played] = clock[index];
    const gapEnd = clock[index + 1]?.[1] ?? Infinity;
    this.#element.currentTime = Math.min(played + this.time - recorded + NUDGE, gapEnd - NUDGE);
    this.#setPlaying(play);
    this.#onTime();
  }

  toggle() {
    this.#setPlaying(this.#element.paused);
  }

  #setPlaying(playing) {
    // A pause or another video may overtake the request; a file that is missing shows through onerror.
    if (playing && !this.#element.hidden) this.#element.play().catch(() => {});
    else this.#element.pause();
  }

  /** Follows the frame on screen rather than currentTime, so that a command names the frame that is seen. */
  #watch(shown) {
    this.#watching = this.#element.requestVideoFrameCallback((_, { mediaTime }) => {
      const [recorded, played] = this.#video.clock.findLast(([, played]) => played <= mediaTime + NUDGE);
      const isOvertaken = this.#element.seeking && Math.abs(mediaTime - this.#element.currentTime) > this.#video.step;
      if (mediaTime !== shown && !isOvertaken) {
        this.time = recorded + mediaTime - played;
        this.#onTime();
      }
      this.#watch(mediaTime);
    });
  }

  #show(playable) {
    this.#element.hidden = !playable;
    $("#no-overlay").hidden = playable;
  }
}
