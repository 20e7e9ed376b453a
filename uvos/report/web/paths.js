// The paths within the timeline's range, over the background picture.

const MOST_PATHS = 300;
const MOST_NUMBERED_PATHS = 30;

function pathOf(object, stretches, isNumbered) {
  const unit = Math.max(...viewer.video.size) / 100;
  const d = stretches.map((points) => `M${points.map(([, x, y]) => `${x} ${y}`).join("L")}h0`).join("");
  const [, x, y] = stretches.at(-1).at(-1);
  const [height, width] = viewer.video.size;
  const number = { x: clamp(x, 3 * unit, width - 3 * unit), y: clamp(y - 2 * unit, 3 * unit, height), "font-size": 2.8 * unit };
  const group = svg("g", { "data-id": object.id, color: colour(object.id) },
    svg("title", {}, nameOf(object)),
    svg("path", { class: "halo", d }),
    svg("path", { d }),
    svg("circle", { cx: x, cy: y, r: (isNumbered ? 0.8 : 0.4) * unit }),
    isNumbered && svg("text", number, String(object.id)),
  );
  group.onclick = (click) => {
    const at = new DOMPoint(click.clientX, click.clientY).matrixTransform(group.getScreenCTM().inverse());
    const distance = ([, x, y]) => Math.hypot(x - at.x, y - at.y);
    const [time] = stretches.flat().reduce((a, b) => (distance(b) < distance(a) ? b : a));
    playObject(object, time);
  };
  return group;
}

/** The points within the range, and one more at each end, since thinned points may lie far apart. */
function visibleStretches(object) {
  const timeOf = (points, index) => points[clamp(index, 0, points.length - 1)][0];
  return object.paths
    .map((points) => points.filter((_, index) => inRange([timeOf(points, index - 1), timeOf(points, index + 1)])))
    .filter((points) => points.length);
}

function drawPaths() {
  const all = viewer.objects.map((object) => [object, visibleStretches(object)]).filter(([, own]) => own.length);
  const stride = Math.ceil(all.length / MOST_PATHS);
  const shown = all.filter(([object], index) => index % stride === 0 || viewer.selected.includes(object));
  const [height, width] = viewer.video.size;
  $("#paths svg").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("#paths svg").replaceChildren(...shown.map(([object, stretches]) => {
    const path = pathOf(object, stretches, shown.length <= MOST_NUMBERED_PATHS);
    path.classList.toggle("selected", viewer.selected.includes(object));
    return path;
  }));
  $("#paths").dataset.caption = shown.length < all.length ? `${shown.length} of ${count(all.length, "path")}; zoom in for all` : "Paths";
}

/** Without a stored background, the overlay's first frame stands in. */
function drawBackdrop(background, overlay) {
  const picture = background && html("img", { src: background, alt: "" });
  const frame = !picture && overlay && html("video", { src: `${overlay}#t=${NUDGE}`, preload: "metadata", tabindex: -1 });
  $("#backdrop").replaceChildren(picture || frame || "");
}
