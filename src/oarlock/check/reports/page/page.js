"use strict";

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const PAGE = 200;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const verdicts = run.verdicts
  .map((each) => ({ ...each, count: sum(run.apis.map((api) => api.counts[each.name] ?? 0)) }))
  .filter((each) => each.count);
const findings = new Set(verdicts.filter((each) => each.isFinding).map((each) => each.name));

// `cell` is what was picked in the map: an API, and perhaps one of its verdicts.
const state = { verdicts: new Set(), cell: null, apis: PAGE, causes: PAGE };

// Children that are strings become text nodes, so nothing from a run is ever parsed as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", () => onClick(made));
  return made;
}

function showHeader() {
  document.title = `${run.title} · oarlock check`;
  byId("title").textContent = run.title;
  const cases = counted(sum(verdicts.map((each) => each.count)), "case");
  const found = sum(verdicts.filter((each) => each.isFinding).map((each) => each.count));
  const causes = run.causes.filter((each) => findings.has(each.verdict)).length;
  byId("headline").textContent = found
    ? `${counted(found, "finding")} from ${counted(causes, "cause")}, in ${cases}`
    : `No findings in ${cases}`;
  for (const [name, fact] of Object.entries(run.facts)) {
    byId("facts").append(element("dt", {}, name), element("dd", {}, fact));
  }
  for (const { name, meaning, count } of verdicts) {
    const share = element("span", { "data-verdict": name, title: `${name}: ${number(count)}` });
    share.style.flexGrow = count;
    byId("shares").append(share);
    const toggle = () => {
      if (!state.verdicts.delete(name)) state.verdicts.add(name);
      refilter();
    };
    const attributes = { "data-verdict": name, title: meaning };
    byId("verdicts").append(button(attributes, toggle, name, element("b", {}, number(count))));
  }
  if (run.ungrouped) {
    const cases = counted(run.ungrouped, "case");
    byId("ungrouped").textContent = `The map also counts ${cases} past the limit on causes.`;
  }
}

const words = () => byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
const holds = (text, wanted) => wanted.every((word) => text.toLowerCase().includes(word));

function isWanted(verdict) {
  if (byId("findings").checked && !findings.has(verdict)) return false;
  return !state.verdicts.size || state.verdicts.has(verdict);
}

function matchingCauses() {
  const wanted = words();
  return run.causes.filter((each) => {
    const cases = [each.case, ...each.examples.map((example) => example.case)];
    const text = [each.api, each.cause, each.detail, ...cases].join("\n");
    return isWanted(each.verdict) && holds(text, wanted);
  });
}

// APIs with the gravest verdict come first.
function gravity(api) {
  return verdicts.findIndex((each) => api.counts[each.name]);
}

function showMap() {
  const wanted = words();
  const columns = verdicts.filter((each) => isWanted(each.name));
  const withCause = new Set(matchingCauses().map((each) => each.api));
  const rows = run.apis
    .filter((api) => columns.some((each) => api.counts[each.name]))
    .filter((api) => withCause.has(api.name) || holds(api.name, wanted));
  const headings = columns.map(({ name, meaning }) =>
    element("th", { scope: "col", "data-verdict": name, title: meaning }, element("span", {}, name)),
  );
  const { tHead, tBodies } = byId("map");
  tHead.replaceChildren(element("tr", {}, element("th", { scope: "col" }, "API"), ...headings));
  tBodies[0].replaceChildren(...rows.slice(0, state.apis).map((api) => mapRow(api, columns)));
  byId("map-title").textContent = `Verdicts of ${counted(rows.length, "API")}`;
  offerMore("more-apis", rows.length - state.apis);
}

function mapRow(api, columns) {
  const total = sum(Object.values(api.counts));
  const name = cellButton(api, null, api.name.replace(/^paddle\./, ""), api.name);
  const cells = columns.map(({ name: verdict }) => {
    const count = api.counts[verdict];
    if (!count) return element("td", {});
    const title = `${api.name}: ${verdict}, ${number(count)} of ${counted(total, "case")}`;
    const short = count.toLocaleString("en", { notation: "compact" });
    const cell = cellButton(api, verdict, short, title);
    cell.style.setProperty("--strength", `${25 + (40 * count) / total}%`);
    return element("td", { "data-verdict": verdict }, cell);
  });
  return element("tr", {}, element("th", { scope: "row" }, name), ...cells);
}

function cellButton(api, verdict, text, title) {
  const isPicked = () => state.cell?.api === api.name && state.cell.verdict === verdict;
  const pick = (pressed) => {
    state.cell = isPicked() ? null : { api: api.name, verdict };
    state.causes = PAGE;
    byId("map").querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", false);
    pressed.setAttribute("aria-pressed", isPicked());
    showCauses();
    byId("causes-title").scrollIntoView({ block: "nearest" });
  };
  return button({ title, "aria-label": title, "aria-pressed": isPicked() }, pick, text);
}

function showCauses() {
  const { cell } = state;
  const causes = matchingCauses().filter(
    (each) => !cell || (each.api === cell.api && (cell.verdict ?? each.verdict) === each.verdict),
  );
  const cards = causes.slice(0, state.causes).map(causeCard);
  if (cards.length === 1) cards[0].open = true;
  const isFiltered = cell || state.verdicts.size || words().length || byId("findings").checked;
  const nothing = isFiltered ? "No cause matches. A case that passes has none." : "Every case passed.";
  byId("causes").replaceChildren(...(cards.length ? cards : [element("p", { class: "quiet" }, nothing)]));
  const found = causes.filter((each) => findings.has(each.verdict)).length;
  const parts = [`${counted(found, "cause")} of findings`];
  if (causes.length > found) parts.push(`${number(causes.length - found)} of other verdicts`);
  byId("causes-title").textContent = (cell ? `${cell.api}: ` : "") + parts.join(", ");
  byId("clear").disabled = !isFiltered;
  offerMore("more-causes", causes.length - state.causes);
}

function causeCard(cause) {
  const summary = element(
    "summary",
    {},
    element("span", { class: "api" }, cause.api),
    element("span", { class: "badge" }, cause.verdict),
    element("span", { class: "count" }, counted(cause.count, "case")),
    element("span", { class: "why" }, cause.cause),
  );
  const card = element("details", { class: "cause", "data-verdict": cause.verdict }, summary);
  card.addEventListener("toggle", () => card.append(causeBody(cause)), { once: true });
  return card;
}

function causeBody(cause) {
  const body = element("div", { class: "body" });
  const isRunnable = findings.has(cause.verdict) && cause.verdict !== "malformed";
  if (isRunnable) body.append(element("h3", {}, "Smallest case"), element("pre", {}, cause.case));
  if (cause.detail) body.append(element("p", {}, cause.detail));
  if (cause.script) body.append(element("h3", {}, "Reproducer"), ...scriptParts(cause));
  if (cause.note) body.append(element("p", { class: "quiet" }, cause.note));
  const shown = cause.examples.length;
  body.append(element("h3", {}, shown < cause.count ? `First ${shown} cases` : "Found in"));
  for (const example of cause.examples) {
    const place = example.place + (example.sweep ? `, ${example.sweep} sweep` : "");
    body.append(element("p", { class: "place" }, place), element("pre", {}, example.case));
  }
  return body;
}

function scriptParts({ script, file }) {
  const text = element("pre", { class: "script", tabindex: 0 }, script);
  // Start at the case, below the imports.
  const lines = script.split("\n");
  const share = lines.findIndex((line) => line.startsWith("CASE = ")) / lines.length;
  requestAnimationFrame(() => (text.scrollTop = share * text.scrollHeight));
  const copy = async (pressed) => {
    try {
      await navigator.clipboard.writeText(script);
      pressed.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text); // a page served over HTTP has no clipboard
      pressed.textContent = "Selected";
    }
  };
  const href = URL.createObjectURL(new Blob([script], { type: "text/x-python" }));
  const save = element("a", { href, download: file }, `Save ${file}`);
  return [element("div", { class: "actions" }, button({}, copy, "Copy"), save), text];
}

function offerMore(id, rest) {
  byId(id).hidden = rest <= 0;
  byId(id).textContent = `Show more (${number(rest)} left)`;
}

function refilter() {
  Object.assign(state, { cell: null, apis: PAGE, causes: PAGE });
  for (const chip of byId("verdicts").children) {
    chip.setAttribute("aria-pressed", state.verdicts.has(chip.dataset.verdict));
  }
  showMap();
  showCauses();
}

byId("search").addEventListener("input", refilter);
byId("findings").addEventListener("change", refilter);
byId("clear").addEventListener("click", () => {
  byId("search").value = "";
  byId("findings").checked = false;
  state.verdicts.clear();
  refilter();
});
byId("more-apis").addEventListener("click", () => {
  state.apis += 5 * PAGE;
  showMap();
});
byId("more-causes").addEventListener("click", () => {
  state.causes += 5 * PAGE;
  showCauses();
});

run.apis.sort((one, other) => gravity(one) - gravity(other) || one.name.localeCompare(other.name));
showHeader();
refilter();
