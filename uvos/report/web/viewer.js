// One video: it holds what is shown and selected, and keeps the player, timeline, paths and commands in step.

const LEAST_EVENT_SHARE = 0.05; // of the timeline; a briefer event is zoomed in on
const viewer = { video: null, run: null, objects: [], events: [], selected: [], range: [0, 1] };
const player = new Player(followPlayer);

function openVideo(video, parameters) {
  if (video !== viewer.video || runOf(video) !== viewer.run) loadVideo(video);
  if (!viewer.run) return;
  const event = viewer.run.events.find((each) => each.id === parameters.get("event"));
  const frame = parseFloat(parameters.get("frame"));
  const seconds = event && Math.max(event.end - event.start, video.step);
  if (seconds < LEAST_EVENT_SHARE * (video.end - video.start)) setRange(event.start + seconds / 2, 3 * seconds);
  drawViewer();
  if (event) player.seek(event.start, { play: true });
  else if (frame >= 0) player.seek(frame, { play: false });
}

function loadVideo(video) {
  closeVideo();
  const run = runOf(video);
  Object.assign(viewer, { video, run, selected: [], range: [video.start, video.end] });
  const notes = [...video.notes, ...(run || video.error ? [] : [`${filters.method.value} has not been run on it.`])];
  $("#video-name").textContent = video.name;
  $("#video-verdict").textContent = run?.verdict.split(":")[0] ?? "";
  $("#video-notes").replaceChildren(
    video.error && html("p", { class: "note failed" }, `Failed: ${video.error}`),
    ...notes.map((note) => html("p", { class: "note" }, note)),
  );
  $("#workspace").hidden = $(".keys").hidden = !run;
  $("#event-steps").hidden = !run?.events.length;
  $("#video-stages").hidden = true;
  drawWorstFrames();
  if (!run) return;
  $("#workspace").style.setProperty("--shape", video.size[1] / video.size[0]);
  player.load(video, run.overlay);
  drawPictures(run);
}

function closeVideo() {
  player.unload();
  $("#backdrop").replaceChildren();
  viewer.video = viewer.run = null;
}

function drawViewer() {
  const passes = objectFilter();
  viewer.objects = viewer.run.objects.filter(passes);
  viewer.events = passingEvents(viewer.run, passes);
  viewer.selected = viewer.selected.filter(passes);
  drawSelection();
  drawRange();
}

function drawRange() {
  drawTimeline();
  drawPaths();
  drawMoment();
}

function drawMoment() {
  drawPlayhead();
  updateCommands();
  const clip = currentEvent()?.clip;
  if (clip) $("#event-clip").href = clip;
  else $("#event-clip").removeAttribute("href");
  $("#previous-event").ariaDisabled = !neighbour(-1);
  $("#next-event").ariaDisabled = !neighbour(1);
}

function followPlayer() {
  const [from, to] = viewer.range;
  if (inRange([player.time - NUDGE, player.time + viewer.video.step])) return drawMoment();
  setRange(player.time + 0.4 * (to - from), to - from);
  drawRange();
}

/** No command takes more than two objects, so a third replaces the first. */
function select(objects) {
  viewer.selected = objects.slice(-2);
  const ids = viewer.selected.map((object) => object.id);
  for (const tick of $$("#object-lanes input")) tick.checked = ids.includes(Number(tick.value));
  drawSelection();
  drawPaths();
}

/** A pair stays selected while the user looks through it for the frame at which to swap. */
function focusOn(object) {
  if (!viewer.selected.includes(object)) select([object]);
}

function playObject(object, time) {
  focusOn(object);
  player.seek(time, { play: true });
}

/** An event starts with the frame that is on screen at its start. */
const hasBegun = (event) => event.start < player.time + viewer.video.step - NUDGE;
const currentEvent = () => viewer.events.findLast((event) => hasBegun(event) && player.time <= event.end + NUDGE);

/** The event before or after this moment: in this video, and then in the gallery's next. */
function neighbour(direction) {
  const current = currentEvent();
  const event = direction > 0
    ? viewer.events.find((each) => !hasBegun(each))
    : viewer.events.findLast((each) => hasBegun(each) && each !== current);
  if (event) return { video: viewer.video, event };
  const isHere = ({ video }) => video === viewer.video;
  const edge = direction > 0 ? galleryEvents.findLastIndex(isHere) : galleryEvents.findIndex(isHere);
  return edge < 0 ? undefined : galleryEvents[edge + direction];
}

function stepEvent(direction) {
  const next = neighbour(direction);
  if (!next) return;
  history.replaceState(history.state, "", eventAddress(next.video, next.event));
  route();
}

function stepFrame(direction) {
  player.seek(player.time + direction * viewer.video.step, { play: false });
}

function drawWorstFrames() {
  const frames = $$("#view-scores .worst a").filter((link) => {
    const target = new URLSearchParams(link.hash.slice(1));
    return target.get("video") === viewer.video.name && target.get("method") === filters.method.value;
  });
  $("#video-worst").hidden = !frames.length;
  $("#video-worst .worst").replaceChildren(...frames.map((link) => link.cloneNode(true)));
}

/** A strip is in the page, or else in the cache as a script that sets `strip` on its own element. */
function loadStrip(strip) {
  if (typeof strip !== "string") return strip;
  return new Promise((resolve) => {
    const script = document.head.appendChild(html("script", { src: strip }));
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.strip);
    };
  });
}

async function drawPictures(run) {
  const { background, frame, pictures = {} } = (await loadStrip(run.strip)) ?? {};
  if (run !== viewer.run) return;
  drawBackdrop(background, run.overlay);
  const figures = Object.entries(pictures).map(([stage, src]) =>
    html("figure", {}, html("img", { src, alt: stage }), html("figcaption", {}, stage)));
  $("#video-stages").hidden = !figures.length;
  $("#video-stages h3").textContent = `Frame ${frame}, as each stage saw it`;
  $("#strip").replaceChildren(...figures);
}

$("#previous-event").onclick = () => stepEvent(-1);
$("#next-event").onclick = () => stepEvent(1);
