// The events of all videos, as cards.

const EVENT_ORDERS = {
  video: () => 0,
  clock: (a, b) => b.clock.localeCompare(a.clock),
  length: (a, b) => b.end - b.start - (a.end - a.start),
  confidence: (a, b) => a.confidence - b.confidence,
};

let galleryEvents = [];
const setCards = paged($("#gallery"), $("#more-events"), 60, card);
const eventAddress = (video, event) => address({ video: video.name, method: filters.method.value, event: event.id });

function card({ video, event }) {
  const picture = event.picture && html("img", { loading: "lazy", alt: "", src: event.picture });
  if (picture) picture.onerror = () => picture.remove();
  const what = event.kinds.join(", ") || "unknown kind";
  return html("article", {},
    html("a", { href: eventAddress(video, event) },
      html("div", { class: "picture" }, picture, html("span", {}, duration(event.end - event.start))),
      html("b", { title: video.name }, video.name),
      html("span", {}, html("span", {}, what), html("span", { title: "Confidence" }, event.confidence?.toFixed(2))),
      html("small", {}, `${count(event.ids.length, "object")} at ${timecode(event.start)}`),
      event.clock && html("small", {}, event.clock.slice(0, 19).replace("T", " ")),
    ),
  );
}

function drawGallery() {
  const passes = objectFilter();
  const done = videos.filter(runOf);
  const order = EVENT_ORDERS[$("#event-order").value];
  galleryEvents = done
    .flatMap((video) => passingEvents(runOf(video), passes).map((event) => ({ video, event })))
    .filter(({ video, event }) => matchesSearch(video.name, event.clock, ...event.kinds))
    .sort((a, b) => order(a.event, b.event));
  setCards(galleryEvents);

  const total = done.reduce((sum, video) => sum + runOf(video).events.length, 0);
  const share = galleryEvents.length < total ? `${galleryEvents.length.toLocaleString("en")} of ` : "";
  const among = new Set(galleryEvents.map(({ video }) => video)).size;
  const unlisted = done.map(runOf).filter((run) => run.objects.length && !run.events.length).length;
  $("#event-count").replaceChildren(share + count(total, "event") + (among ? ` in ${count(among, "video")}` : ""));
  if (unlisted) {
    const href = address({ view: "videos", status: "active" });
    $("#event-count").append(" · ", html("a", { href }, `${count(unlisted, "video")} with objects but no event`));
  }
}

$("#event-order").onchange = drawGallery;
