// Fills the traces that page.py laid out with the part of the data in view, and edits the labels.
const $ = (selector) => document.querySelector(selector);
const page = JSON.parse($("#page").textContent);
const plot = $("#plot");
const COLUMNS = 700; // the view is thinned to two points in each
const MOST_BARS = 2000; // in a panel of many lanes
const MOST_LISTED = 200; // spans that are shaded, and have a row to edit

async function inflate(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Float64Array(await new Response(stream).arrayBuffer());
}

const arrays = await Promise.all(page.arrays.map(inflate));
let view = page.extent;
let spans = page.labels.map(([start, end, label], at) => ({ start, end, label, id: page.labelIds[at] ?? "" }));
let saved = spans;
const history = [];

// Drawing

const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const columnWidth = () => (view[1] - view[0]) / COLUMNS;
const inView = (span) => span.end >= view[0] && span.start <= view[1];
const chosen = () => $("#object").value; // the id of the one object to show, or ""
const spansInView = () => spans.filter((span) => inView(span) && (!chosen() || !span.id || span.id === chosen()));
const colours = new Map();

function colourOf(label) {
  if (!label) return "#8894a0";
  if (!colours.has(label)) colours.set(label, page.palette[colours.size % page.palette.length]);
  return colours.get(label);
}

page.states.forEach(colourOf);

// With objects: the chosen one's points; or else everyone's readings, and nobody's belief.
function chosenPoints(points, isLine) {
  const all = [points.x, points.y, points.owners].map((place) => arrays[place]);
  if (!all[2] || (!chosen() && !isLine)) return all;
  const owner = page.ids.indexOf(chosen());
  return all.map((values) => values.filter((_, at) => all[2][at] === owner));
}

// The lowest and the highest point of each column, so that no spike is lost.
function pointsTrace({ points, names, ...style }) {
  const [x, y, owners] = chosenPoints(points, style.mode === "lines"), kept = [], width = columnWidth();
  let at = 0;
  while (x[at + 1] < view[0]) at++;
  const first = at;
  while (at < x.length && !(x[kept.at(-1)] > view[1])) {
    let low = at, high = at;
    for (const stop = x[at] + width; ++at < x.length && x[at] < stop; ) {
      if (y[at] < y[low]) low = at;
      if (y[at] > y[high]) high = at;
    }
    kept.push(...new Set([Math.min(low, high), Math.max(low, high)]));
  }
  const trace = { ...style, x: kept.map((at) => x[at]), y: kept.map((at) => y[at]) };
  if (owners) trace.customdata = kept.map((at) => asText(page.ids[owners[at]]));
  if (names) trace.text = trace.y.map((height) => asText(names[height]));
  // Extremes alone would look like two separate levels, so a line fills the range between them.
  else if (style.line && at - first > 2 * kept.length) trace.mode = "lines";
  return trace;
}

// A bar is never too thin to see. Those that start close together in a lane are drawn as their longest.
function barsTrace(all, yaxis, colour) {
  const shown = all.filter(inView), bars = [], lasts = new Map(), width = columnWidth();
  const lanes = new Set(shown.map((span) => span.lane)).size;
  const close = width * Math.max(1, (Math.min(shown.length, lanes * COLUMNS) > MOST_BARS) * lanes * COLUMNS / MOST_BARS);
  for (const span of shown) {
    const last = lasts.get(span.lane);
    if (!last || span.start >= last.start + close) {
      bars.push({ ...span, more: 0, longest: span });
      lasts.set(span.lane, bars.at(-1));
    } else if (span.start === last.start && span.end === last.end) last.label += `, ${span.label}`;
    else {
      const longest = span.end - span.start > last.longest.end - last.longest.start ? span : last.longest;
      const { id, label } = longest;
      Object.assign(last, { id, label, longest, end: Math.max(last.end, span.end), more: last.more + 1 });
    }
  }
  const left = (bar) => Math.max(bar.start, view[0]);
  const length = (bar) => Math.max(Math.min(bar.end, view[1]) - left(bar), 2 * width);
  const when = (bar) => `${+bar.start.toFixed(3)} to ${+bar.end.toFixed(3)}`;
  const what = (bar) => [bar.id && `id ${bar.id}`, bar.label].filter(Boolean).join(": ");
  const isFaint = (bar) => chosen() && bar.id && bar.id !== chosen();
  return {
    type: "bar", orientation: "h", yaxis, width: 0.9, showlegend: false, hoverinfo: "text",
    y: bars.map((bar) => (bar.lane ?? 0) + 0.5),
    base: bars.map(left),
    x: bars.map(length),
    customdata: bars.map((bar) => [bar.id]),
    marker: {
      color: bars.map((bar) => colour ?? colourOf(bar.label)),
      opacity: bars.map((bar) => (isFaint(bar) ? 0.3 : 1)),
    },
    text: bars.map((bar) => (lanes < 25 && length(bar) > 4 * width * what(bar).length ? asText(what(bar)) : "")),
    textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { color: "white" },
    hovertext: bars.map((bar) => `${when(bar)}: ${asText(what(bar))}` + (bar.more ? `, and ${bar.more} more` : "")),
  };
}

let lives = []; // the stretches that belong to objects
const traces = page.traces.map((trace) => {
  if (trace.points) return () => pointsTrace(trace);
  const { starts, ends, places, texts, owners, lanes } = trace.stretches;
  const all = Array.from(arrays[starts], (start, at) => ({
    start, end: arrays[ends][at], label: texts[arrays[places][at]],
    id: page.ids?.[arrays[owners]?.[at]], lane: arrays[lanes]?.[at],
  }));
  if (arrays[owners]) lives = all;
  return () => barsTrace(all, trace.yaxis, trace.colour);
});

function draw() {
  const shown = spansInView().filter((span) => !span.id || chosen());
  const shades = (shown.length > MOST_LISTED ? [] : shown).map(({ start, end, label }) => ({
    type: "rect", layer: "below", x0: start, x1: end, yref: "paper", y0: 0, y1: 1,
    fillcolor: colourOf(label), opacity: 0.15, line: { width: 0 },
  }));
  const layout = structuredClone(page.layout);
  layout.shapes.push(...shades);
  Object.assign(layout.xaxis, {
    range: [...view], zeroline: false, tickformat: "~f",
    showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid", spikecolor: "#8894a0",
  });
  Object.assign(layout, {
    dragmode: $("[name=drag]:checked").value,
    newshape: { drawdirection: "vertical", fillcolor: "#8894a0", opacity: 0.4, line: { width: 0 } },
    barmode: "overlay", hovermode: "closest", hoverlabel: { namelength: -1 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", uirevision: 1 },
    margin: { l: 200, r: 20, t: 30, b: 40 }, font: { size: 11 },
  });
  const data = [barsTrace(shown, "y"), ...traces.map((trace) => trace())];
  const config = { displayModeBar: false, scrollZoom: true, responsive: true, doubleClick: false, showTips: false };
  return Plotly.react(plot, data, layout, config);
}

// Labelling

function list() {
  const shown = spansInView();
  $("#spans").replaceChildren(...shown.slice(0, MOST_LISTED).map(rowOf));
  const names = new Set(spans.map((span) => span.label).filter(Boolean));
  $("#names").replaceChildren(...[...names].map((name) => new Option(name)));
  $("#status").textContent = spans.length
    ? `${shown.length} of ${spans.length} in view${spans === saved ? "" : ". Not saved"}.`
    : (page.ids ? "Click an object to choose it. " : "") + "Type a state's name above, and drag over the time in which it holds.";
}

function rowOf(span) {
  const row = $("#span").content.firstElementChild.cloneNode(true);
  for (const input of row.querySelectorAll("input")) {
    input.value = span[input.name];
    input.onchange = () => {
      const changed = { ...span, [input.name]: input.type === "number" ? input.valueAsNumber : input.value.trim() };
      if (changed.start < changed.end) place(changed, span);
      else input.value = span[input.name];
    };
  }
  row.querySelector("span").textContent = span.id;
  row.querySelector("button").onclick = () => change(spans.filter((each) => each !== span));
  return row;
}

function change(next) {
  history.push(spans);
  spans = next.sort((one, other) => one.start - other.start);
  refresh();
}

// A span takes its time from any that had it for the same object, so no two overlap.
function place(span, old) {
  const others = spans.filter((each) => each !== old).flatMap((each) => each.id !== span.id ? [each] : [
    { ...each, end: Math.min(each.end, span.start) },
    { ...each, start: Math.max(each.start, span.end) },
  ]);
  change([...others.filter((each) => each.start < each.end), span]);
}

// Onto an edge that is close by, or else to as many digits as a drag can tell.
function snapped(time) {
  const width = columnWidth(), edges = [...page.extent, ...spans.flatMap((span) => [span.start, span.end])];
  const digits = Math.max(0, Math.ceil(-Math.log10(width / 2)));
  return edges.find((edge) => Math.abs(edge - time) < 2 * width) ?? +time.toFixed(Math.min(digits, 9));
}

function dragged({ x0, x1 }) {
  const [start, end] = [Math.min(x0, x1), Math.max(x0, x1)].map(snapped);
  if (start < end) place({ start, end, label: $("#name").value.trim(), id: chosen() });
  else refresh();
}

function labelWholeObject() {
  const own = lives.filter((each) => each.id === chosen());
  if (own.length) place({ start: own[0].start, end: own.at(-1).end, label: $("#name").value.trim(), id: chosen() });
}

function save() {
  const unnamed = spans.find((span) => !span.label);
  if (unnamed) {
    $("#status").textContent = `Name the span at ${unnamed.start}, or delete it.`;
    return;
  }
  const hasIds = spans.some((span) => span.id), shared = spans.find((span) => !span.id);
  if (hasIds && shared) {
    $("#status").textContent = `The span at ${shared.start} is about no object, but others are. Delete it.`;
    return;
  }
  // The apostrophe stops a spreadsheet from running a name. It is dropped on reading.
  const cell = (text) => (/^'*[=+\-@]/.test(text) && isNaN(text) ? `'${text}` : text).replaceAll('"', '""');
  const line = (start, end, id, label) => `${start},${end},${hasIds ? `"${cell(id)}",` : ""}${label}\n`;
  const rows = spans.map(({ start, end, id, label }) => line(start, end, id, `"${cell(label)}"`));
  const file = new Blob([line("start", "end", page.idColumn, "label"), ...rows], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: page.labelsName }).click();
  saved = spans;
  list();
}

// Wiring

function refresh() {
  setTimeout(list); // once the focus has left a row that is being replaced
  return draw();
}

function show(range) {
  view = range;
  refresh();
}

document.title = $("h1").textContent = page.title;
plot.style.minHeight = `${page.height + 70}px`;
if (!page.canLabel) for (const each of document.querySelectorAll(".labelling")) each.hidden = true;
if (!page.ids) for (const each of document.querySelectorAll(".objects")) each.hidden = true;
await refresh();
plot.on("plotly_relayout", (update) => {
  if (update.shapes) dragged(update.shapes.at(-1));
  else if (Object.keys(update).some((key) => key.startsWith("xaxis.range"))) show([...plot.layout.xaxis.range]);
});
plot.on("plotly_hover", ({ xvals }) => {
  const isDate = page.origin > 1e8 && xvals;
  $("#clock").textContent = isDate ? new Date((page.origin + xvals[0]) * 1000).toISOString().replace("T", " ") : "";
});
plot.on("plotly_click", ({ points: [{ customdata }] }) => {
  if (!Array.isArray(customdata) || !customdata[0]) return;
  $("#object").value = customdata[0] === chosen() ? "" : customdata[0];
  refresh();
});
$("#object").oninput = refresh;
$("#life").onclick = labelWholeObject;
for (const each of document.querySelectorAll("[name=drag]")) each.onchange = draw;
$("#name").onfocus = () => $("[value=drawrect]").click();
$("#whole").onclick = () => show(page.extent);
$("#undo").onclick = () => {
  spans = history.pop() ?? spans;
  refresh();
};
$("#save").onclick = save;
window.onbeforeunload = (event) => (spans === saved ? undefined : event.preventDefault());
document.body.dataset.ready = "true";
