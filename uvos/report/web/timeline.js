// Lanes over a stretch of the video's time: events, objects in view, J, and a bar for each object.

const COLUMNS = 1000; // the width of every lane's drawing
const SNAP_PIXELS = 8;
const FEWEST_FRAMES_IN_VIEW = 10;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY = 86400;

const setObjectLanes = paged($("#object-lanes"), $("#more-objects"), 50, objectLane);

const wholeRange = () => [viewer.video.start, viewer.video.end];
const share = (time, [from, to] = viewer.range) => (time - from) / (to - from);
const inRange = ([start, end], [from, to] = viewer.range) => end >= from && start <= to;
const eventSpans = () => viewer.events.map((event) => [event.start, event.end]);

/** Shows so many seconds around a time, as far as the video reaches. */
function setRange(centre, seconds) {
  const { start, end, step } = viewer.video;
  const width = Math.min(end - start, Math.max(seconds, FEWEST_FRAMES_IN_VIEW * step));
  const from = clamp(centre - width / 2, start, end - width);
  viewer.range = [from, from + width];
}

function zoom(factor) {
  setRange(player.time, (viewer.range[1] - viewer.range[0]) / factor);
  drawRange();
}

/** Where a click points. Beside a span, or on one too narrow to aim within, it means the span's start. */
function timeAt(click, spans, [from, to]) {
  const box = click.currentTarget.getBoundingClientRect();
  const perPixel = (to - from) / box.width;
  const time = from + (click.clientX - box.left) * perPixel;
  const distance = ([start, end]) => Math.max(start - time, time - end, 0);
  const nearest = spans.reduce((a, b) => (distance(b) < distance(a) ? b : a), [Infinity, Infinity]);
  const slack = SNAP_PIXELS * perPixel;
  const isWithin = distance(nearest) === 0 && nearest[1] - nearest[0] > slack;
  return isWithin || distance(nearest) > slack ? time : nearest[0];
}

function bars(spans, range = viewer.range) {
  const x = (time) => (COLUMNS * clamp(share(time, range), 0, 1)).toFixed(1);
  const boxes = spans.filter((span) => inRange(span, range))
    .map(([start, end]) => `M${x(start)} 20H${x(end + viewer.video.step)}V80H${x(start)}z`);
  return svg("path", { class: "bars", d: boxes.join("") });
}

function lane(name, label, shapes, spans = [], range = viewer.range, onClick = () => {}) {
  const drawing = svg("svg", { viewBox: `0 0 ${COLUMNS} 100`, preserveAspectRatio: "none" }, ...shapes);
  const track = html("div", { class: "track", "aria-hidden": true }, drawing);
  track.onclick = (click) => {
    const time = timeAt(click, spans, range);
    onClick();
    player.seek(time, { play: true });
  };
  return html("div", { class: `lane ${name}` }, html("div", { class: "label" }, ...label), track);
}

function objectLane(object) {
  const tick = html("input", { type: "checkbox", value: object.id, "aria-label": `Select ${nameOf(object)}` });
  tick.checked = viewer.selected.includes(object);
  tick.onchange = () => select(tick.checked ? [...viewer.selected, object] : viewer.selected.filter((each) => each !== object));
  const play = html("button", { title: `Play ${nameOf(object)}` }, nameOf(object));
  play.onclick = () => playObject(object, object.spans.find((span) => inRange(span))[0]);
  const node = lane("object", [tick, play], [bars(object.spans)], object.spans, viewer.range, () => focusOn(object));
  node.style.setProperty("--colour", colour(object.id));
  return node;
}

/** How many objects are in view, from where their spans begin and end. */
function activityLane() {
  const spans = viewer.objects.flatMap((object) => object.spans).filter((span) => inRange(span));
  const changes = spans.flatMap(([start, end]) => [[start, 1], [end + viewer.video.step - NUDGE, -1]]);
  let inView = 0;
  const levels = changes.sort(([a], [b]) => a - b).map(([time, change]) => [time, (inView += change)]);
  const most = levels.reduce((most, [, level]) => Math.max(most, level), 0);
  const x = (time) => (COLUMNS * clamp(share(time), 0, 1)).toFixed(1);
  const steps = levels.map(([time, level]) => `H${x(time)}V${(100 - (90 * level) / most).toFixed(0)}`);
  const area = svg("path", { class: "area", d: `M0 100${steps.join("")}` });
  return lane("activity", ["In view ", html("small", {}, `up to ${most}`)], [area], spans);
}

function scoreLane() {
  const scored = report.methods.filter((method) => viewer.video.runs[method]?.j.length);
  const series = (method) => `series-${report.methods.indexOf(method) % 4}`;
  const lines = scored.map((method) => {
    const points = viewer.video.runs[method].j.map(([time, j]) => `${COLUMNS * share(time)},${97 - 0.94 * j}`);
    return svg("polyline", { class: series(method), points: [...points, points.at(-1)].join(" ") }); // a lone point too
  });
  const keys = scored.map((method) => html("small", { class: `key ${series(method)}` }, method));
  return scored.length ? [lane("score", ["J, 0 to 100", ...keys], lines)] : [];
}

function overviewLane() {
  const [left, right] = viewer.range.map((time) => COLUMNS * share(time, wholeRange()));
  const frame = svg("rect", { x: left, width: right - left, height: 100 });
  const spans = viewer.events.length ? eventSpans() : viewer.objects.flatMap((object) => object.spans);
  return lane("overview", ["Whole video"], [bars(spans, wholeRange()), frame], spans, wholeRange());
}

function axis() {
  const [from, to] = viewer.range;
  const least = (to - from) / clamp($("#timeline").clientWidth / 110, 2, 8);
  const step = TICK_SECONDS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const ticks = [];
  for (let tick = Math.ceil(from / step); share(tick * step) < 0.93; tick++) {
    ticks.push(html("span", { style: `left: ${100 * share(tick * step)}%` }, timecode(tick * step, step < 1 ? 1 : 0)));
  }
  return html("div", { class: "lane", "aria-hidden": true }, html("div"), html("div", { class: "axis" }, ...ticks));
}

function drawTimeline() {
  const isZoomed = viewer.range[1] - viewer.range[0] < viewer.video.end - viewer.video.start - NUDGE;
  $("#summary-lanes").replaceChildren(
    ...(isZoomed ? [overviewLane()] : []),
    axis(),
    ...(viewer.run.events.length ? [lane("events", ["Events"], [bars(eventSpans())], eventSpans())] : []),
    activityLane(),
    ...scoreLane(),
  );
  const hadFocus = $("#object-lanes").contains(document.activeElement);
  setObjectLanes(viewer.objects.filter((object) => object.spans.some((span) => inRange(span))));
  if (hadFocus) $("#view-video").focus({ preventScroll: true });
}

function drawPlayhead() {
  $("#timeline").style.setProperty("--playhead", `${100 * share(player.time)}%`);
  $("#now").value = `${timecode(player.time, 2)} / ${timecode(viewer.video.end, 2)}`;
}

$("#zoom-in").onclick = () => zoom(3);
$("#zoom-out").onclick = () => zoom(1 / 3);
$("#zoom-all").onclick = () => zoom(0);
