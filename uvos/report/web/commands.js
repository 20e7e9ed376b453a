// What is known of the selected objects, and the `uvos edit` commands that correct them.

const shellWord = (word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** The folder may have moved since the page was written. */
function resultsFolder() {
  return location.protocol === "file:" ? decodeURIComponent(new URL(".", location).pathname).slice(0, -1) : report.results;
}

function editCommand(...correction) {
  const { name } = viewer.video;
  const options = ["--results", resultsFolder(), ...(report.methods.length > 1 ? ["--method", filters.method.value] : [])];
  const words = name.startsWith("-") ? [...options, "--", name, ...correction] : [name, ...correction, ...options];
  return ["uvos", "edit", ...words].map(String).map(shellWord);
}

/** The words of each command, by its title. */
function corrections() {
  const [a, b] = viewer.selected.map((object) => object.id);
  const at = ["--at", String(Math.floor(player.time * 1000 + 0.001) / 1000)]; // never after the frame that is seen
  const kind = $("#new-kind input").value.trim();
  const undo = { "Undo the last correction": editCommand("undo") };
  if (!a) return undo;
  if (b) {
    return { "Merge them": editCommand("merge", a, b), "Swap them from this frame on": editCommand("swap", a, b, ...at), ...undo };
  }
  return {
    ...(kind && { "Set its kind": editCommand("kind", a, kind) }),
    "Drop it": editCommand("drop", a),
    "Split it at this frame": editCommand("split", a, ...at),
    ...undo,
  };
}

function commandRow(title) {
  const code = html("code");
  const copy = html("button", { "aria-label": `Copy: ${title}` }, "Copy");
  copy.onblur = () => (copy.textContent = "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code); // Over plain HTTP there is no clipboard, and Ctrl+C does it.
    await navigator.clipboard?.writeText(code.textContent).then(() => (copy.textContent = "Copied"));
  };
  return html("div", { class: "command" }, html("span", {}, title), copy, code);
}

function facts(object) {
  const [moving, length, mean, top, size] = object.measures ?? [];
  const amount = (value, unit) => value != null && `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
  const rows = Object.entries({
    Seen: `${timecode(object.spans[0][0], 1)} to ${timecode(object.spans.at(-1)[1], 1)}`,
    Confidence: object.confidence?.toFixed(2),
    Moving: moving != null && duration(moving),
    Path: amount(length, object.unit),
    "Mean speed": amount(mean, `${object.unit}/s`),
    "Top speed": amount(top, `${object.unit}/s`),
    Size: amount(size, object.unit),
  });
  const terms = rows.filter(([, value]) => value).map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)));
  return [html("h3", { class: "key", style: `--colour: ${colour(object.id)}` }, nameOf(object)), html("dl", {}, ...terms)];
}

function drawCommands() {
  $("#commands").replaceChildren(...Object.keys(corrections()).map(commandRow));
  updateCommands();
}

/** In place, so that a button stays under the pointer while the video plays. */
function updateCommands() {
  const codes = $$("#commands code");
  Object.values(corrections()).forEach((words, index) => {
    if (codes[index].textContent === words.join(" ")) return;
    codes[index].replaceChildren(...words.flatMap((word) => [" ", html("span", {}, word)]).slice(1));
  });
}

function drawSelection() {
  const hint = html("p", {}, "Select an object to see its measures and to correct it, or tick two to merge or swap them.");
  $("#facts").replaceChildren(...(viewer.selected.length ? viewer.selected.flatMap(facts) : [hint]));
  $("#new-kind").hidden = viewer.selected.length !== 1;
  drawCommands();
}

$("#new-kind input").oninput = drawCommands;
