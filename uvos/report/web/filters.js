// Search, kind, confidence and method: which events, objects and videos are shown.

const filters = $("#filters").elements;

const runOf = (video) => video.runs[filters.method.value];
const isFiltered = () => filters.kind.value !== "" || filters.confidence.valueAsNumber > 0;

function matchesSearch(...texts) {
  const text = texts.join(" ").toLowerCase();
  return filters.search.value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** The filters as they stand now, as a test of an object. */
function objectFilter() {
  const [kind, least] = [filters.kind.value, filters.confidence.valueAsNumber];
  return (object) => (!kind || object.kind === kind) && (object.confidence ?? 1) >= least;
}

/** One object must pass both filters: a sure car beside an unsure person is no sure person. */
function passingEvents(run, passes) {
  if (!isFiltered()) return run.events;
  const ids = new Set(run.objects.filter(passes).map((object) => object.id));
  return run.events.filter((event) => event.ids.some((id) => ids.has(id)));
}

function listKinds() {
  const objects = videos.flatMap((video) => Object.values(video.runs)).flatMap((run) => run.objects);
  for (const kind of [...new Set(objects.map((object) => object.kind))].filter(Boolean).sort()) {
    filters.kind.add(new Option(kind, kind));
    $("#kinds").append(new Option(kind, kind));
  }
}
