// Sorting for every table, and filtering for that of the videos.

const natural = new Intl.Collator(undefined, { numeric: true });
const videoRows = $$("#videos tbody tr");
const videoOfRow = new Map(videoRows.map((row, index) => [row, videos[index]]));
const setVideoRows = paged($("#videos tbody"), $("#more-videos"), 200, (row) => row);

function drawVideoTable() {
  const [status, passes] = [$("#video-status").value, objectFilter()];
  const rows = videoRows.filter((row) => {
    const video = videoOfRow.get(row);
    const { objects = [], events = [] } = runOf(video) ?? {};
    const texts = [video.name, row.lastElementChild.textContent, ...new Set(objects.map((each) => each.kind)), events.map((each) => each.clock)];
    return (!status || row.className === status) && (!isFiltered() || objects.some(passes)) && matchesSearch(...texts);
  });
  setVideoRows(rows);
  const share = rows.length < videos.length ? `${rows.length.toLocaleString("en")} of ` : "";
  $("#video-count").textContent = share + count(videos.length, "video");
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  const text = (row) => row.cells[heading.cellIndex].textContent;
  const compare = heading.classList.contains("text") ? natural.compare : (a, b) => parseFloat(a) - parseFloat(b);
  const emptyLast = (a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b));
  if (table.id === "videos") {
    videoRows.sort(emptyLast);
    drawVideoTable();
  } else {
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort(emptyLast));
  }
}

for (const heading of $$("th")) heading.onclick = () => sortBy(heading);
$("#video-status").onchange = ({ target }) => {
  history.replaceState(null, "", address({ view: "videos", status: target.value }));
  drawVideoTable();
};
