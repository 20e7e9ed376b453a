// The report's data, and what every view needs. The page joins these files into one module.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

const report = JSON.parse($("#report").text);
const videos = $$("script.record").map((script) => JSON.parse(script.text));

/** Strings among the children become text, never markup. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS($("#paths svg").namespaceURI, tag), attributes, children);

/** Fills a list a page at a time, so that its length costs nothing. Returns the function that sets its items. */
function paged(list, button, pageSize, draw) {
  let items = [];
  const extend = () => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + pageSize).map(draw));
    button.hidden = list.children.length >= items.length;
    button.textContent = `Show more (${(items.length - list.children.length).toLocaleString("en")} left)`;
    return list.children[shown];
  };
  button.onclick = () => extend().querySelector("a, input").focus();
  return (all) => {
    items = all;
    list.replaceChildren();
    extend();
  };
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const colour = (id) => report.palette[(id - 1) % report.palette.length];
const address = (parameters) => `#${new URLSearchParams(parameters)}`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const nameOf = (object) => `${object.id} ${object.kind || "object"}`;

/** As a player shows it: 1:05, or 13:01:05.25 with two digits. */
function timecode(seconds, digits = 0) {
  const rounded = Math.floor(seconds * 10 ** digits + 1e-3) / 10 ** digits;
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 3600 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
