// The address says what is shown, so that links, bookmarks and the back button work. Keys, and the start.

const VIEWER_KEYS = {
  k: () => player.toggle(),
  ",": () => stepFrame(-1),
  ".": () => stepFrame(1),
  p: () => stepEvent(-1),
  n: () => stepEvent(1),
  "+": () => zoom(3),
  "=": () => zoom(3),
  "-": () => zoom(1 / 3),
};

const hasEvents = videos.some((video) => Object.values(video.runs).some((run) => run.events.length));
/** The list from which a video was opened, and where the user was in it. */
let departure = { hash: "", focus: null, scroll: 0 };
let shownView;

function route() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const video = videos.find((each) => each.name === parameters.get("video"));
  const asked = ["events", "videos", "scores", "costs"].find((each) => each === parameters.get("view"));
  const view = video ? "video" : (asked ?? (hasEvents ? "events" : "videos"));
  if (video) chooseMethod(video, parameters.get("method"));
  if (view === "videos" && $("#video-status").value !== (parameters.get("status") ?? "")) {
    $("#video-status").value = parameters.get("status") ?? "";
    drawVideoTable();
  }
  if (view !== shownView) showView(view);
  if (video) return openVideo(video, parameters);
  closeVideo();
}

function chooseMethod(video, asked) {
  const method = [asked, filters.method.value, ...report.methods].find((each) => Object.hasOwn(video.runs, each));
  if (!method || method === filters.method.value) return;
  filters.method.value = method;
  drawLists();
}

function showView(view) {
  if (view === "video" && shownView) {
    departure = { view: shownView, hash: departure.hash, focus: document.activeElement, scroll: scrollY };
  }
  for (const section of $$("main > section")) section.hidden = section.id !== `view-${view}`;
  for (const tab of $$("nav a")) tab.ariaCurrent = tab.hash === address({ view }) ? "page" : null;
  document.body.dataset.view = view;
  const isReturn = shownView === "video" && view === departure.view;
  if (shownView) (isReturn ? departure.focus : $(`#view-${view}`)).focus({ preventScroll: true });
  scrollTo(0, isReturn ? departure.scroll : 0);
  shownView = view;
}

function drawLists() {
  filters.least.value = filters.confidence.valueAsNumber ? `≥ ${filters.confidence.valueAsNumber.toFixed(2)}` : "any";
  drawGallery();
  drawVideoTable();
}

function leaveVideo() {
  history.pushState(null, "", departure.hash || "#");
  route();
}

addEventListener("hashchange", ({ oldURL }) => {
  if (shownView !== "video") departure.hash = new URL(oldURL).hash;
  route();
});

addEventListener("keydown", (press) => {
  const isTyping = press.target.matches("select, input:not([type=checkbox], [type=range])");
  if (isTyping || press.ctrlKey || press.metaKey || press.altKey) return;
  if (press.key === "/") {
    if (shownView === "video") leaveVideo();
    filters.search.focus();
  } else if (press.key === "Escape" && shownView === "video") leaveVideo();
  else if (viewer.run && Object.hasOwn(VIEWER_KEYS, press.key)) VIEWER_KEYS[press.key]();
  else return;
  press.preventDefault();
});

$("#video-worst").onclick = ({ target }) => {
  if (!target.closest("a")) return;
  $("#view-video").scrollIntoView();
  if (target.closest("a").hash === location.hash) route();
};

$("#filters").onsubmit = (submission) => submission.preventDefault();
$("#filters").oninput = ({ target }) => {
  drawLists();
  if (!viewer.video) return;
  if (target === filters.method) {
    const parameters = new URLSearchParams({ video: viewer.video.name, method: target.value, frame: player.time });
    history.replaceState(null, "", address(parameters));
    openVideo(viewer.video, parameters);
  } else if (viewer.run) drawViewer();
};

history.scrollRestoration = "manual";
listKinds();
drawLists();
route();
