"use strict";
// Every string reaches the page through append(), as a text node. The view state is in the URL hash.

// The report

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const FILTERS = ["text", "severity", "status", "rule", "unit"];
const STATUSES = ["failed", "warning", "skipped", "ok"];
const SEVERITIES = ["error", "warning", "info"];
const MAX_LOOKUP_ROWS = 5;
const MAX_JOINED_TEXTS = 2;
const Kind = data.kind[0].toUpperCase() + data.kind.slice(1);
const rules = new Map(data.rules.map(([id, summary, explanation]) => [id, { summary, explanation }]));
const listDistinct = (items) => [...new Set(items)].filter(Boolean);
const listUnits = (items) => listDistinct(items.map((target) => target.unit));
const getBaseName = (path) => path.slice(path.lastIndexOf("/") + 1);

const files = new Map(); // by path; a file is one target in each unit that holds it
const targets = data.targets.map(([path, unit, status, pathWord = path, unitWord = unit && `unit=${unit}`], index) => {
  if (!files.has(path)) files.set(path, { path, symlinks: [], targets: [] });
  const target = { index, path, unit, status, pathWord, unitWord, file: files.get(path), instances: [] };
  target.file.targets.push(target);
  return target;
});
for (const [link, index] of data.symlinks) targets[index].file.symlinks.push(link);
const units = listUnits(targets).sort();
const unitSet = new Set(units);

// An instance is a finding as it is for some of its targets, each audited alone.
const findings = data.findings;
for (const f of findings) {
  f.targets = f.targets.map((index) => targets[index]);
  f.newTargets = new Set(f.newTargets);
  f.instances = f.instances.map((own) => ({ ...f, ...own, finding: f, fix_commands: [], targets: own.targets.map((index) => targets[index]) }));
  const covered = new Set(f.instances.flatMap((instance) => instance.targets));
  const uncovered = f.targets.filter((target) => !covered.has(target));
  if (uncovered.length) { // a report of 0.1.0 has only the first target's wording
    f.instances.push({
      finding: f, targets: uncovered, isUnknown: true, message: rules.get(f.rule)?.summary ?? f.rule, fix: "", run_time: "",
      details: [["cause", f.cause]], objects: [], symbols: [], libraries: [], chain: [], waiverWords: f.rule,
    });
  }
  for (const instance of f.instances) for (const target of instance.targets) target.instances.push(instance);
}

// The rows of the dependency graph, or null if the report has none for `target`.
function listLoads(target) {
  const { strings, loads, lists, targets: listIndexes } = data.graph;
  return lists[listIndexes[target.index]]?.map((index) => {
    const [name, path, realPath, foundBy, neededBy] = loads[index].map((n) => strings[n]);
    return { name, path, realPath, foundBy, neededBy };
  }) ?? null;
}

// The files through which `target` loads the first object of `instance`.
function findChain(instance, target) {
  const f = instance.finding;
  if (instance.chain.length) return instance.chain;
  if (target === f.targets[0] && f.chain.length && instance.objects[0] === f.objects[0]) return f.chain;
  const loads = new Map((listLoads(target) ?? []).filter((load) => load.path).map((load) => [load.realPath, load]));
  const chain = [];
  for (let load = loads.get(instance.objects[0]); load; load = loads.get(load.neededBy)) {
    chain.unshift(load.path);
    loads.delete(load.realPath); // ends a cycle
  }
  return [target.path, ...chain];
}

const formatWaiver = (instance, target) => [target.pathWord, instance.waiverWords, target.unitWord].filter(Boolean).join(" ");

// Searching

let view = {};
let query = "";
const matchesQuery = (text) => text.toLowerCase().includes(query);
const matchesTarget = (t) => (t.text ??= [t.path, t.unit, ...t.file.symlinks].join("\n").toLowerCase()).includes(query);
const matchesWording = (w) => (w.searchText ??= [
  (w.finding ?? w).rule, w.message, w.fix, w.run_time, w.fix_commands, w.details, w.symbols, w.objects, w.chain,
].flat(2).join("\n").toLowerCase()).includes(query);
const matchesFilters = (f) => (!view.rule || f.rule === view.rule) && (!view.severity || f.severity === view.severity);
const isInUnit = (target) => !view.unit || target.unit === view.unit;

// 0 if the query is a whole path or file name of `target`, 1 if it is part of a file name, otherwise 2.
function rankName(target) {
  const paths = [target.path, ...target.file.symlinks].map((path) => path.toLowerCase());
  if (paths.some((path) => path === query || getBaseName(path) === query)) return 0;
  return paths.some((path) => getBaseName(path).includes(query)) ? 1 : 2;
}

function sortTargets(items) {
  const getRank = (t) => 4 * (!query ? 0 : matchesTarget(t) ? rankName(t) : 3) + STATUSES.indexOf(t.status);
  return items.map((t) => [getRank(t), t]).sort((a, b) => a[0] - b[0]).map((row) => row[1]);
}

// Elements

const formatNumber = (n) => n.toLocaleString("en");
const formatCount = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;
const buildHash = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.filter(Boolean));
  return element;
}
const createLink = (to, ...children) => Object.assign(createElement("a", ...children), { href: buildHash(to) });
const createCode = (text) => createElement("code", text);
const createBadge = (word) => createElement(`span.badge.${word.split(" ")[0]}`, word);
const renderProse = (text) => createElement("span.soft", ...text.split("`").map((part, n) => n % 2 ? createCode(part) : part));
const renderTargetLink = (t) => createLink({ target: t.path, unit: t.unit }, createCode(t.path), t.unit && ` (${t.unit})`);

async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch { // a page that is served over plain HTTP has no navigator.clipboard
    document.oncopy = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    const isCopied = document.execCommand("copy");
    document.oncopy = null;
    return isCopied;
  }
}

function createCopyButton(label, lines) {
  const button = createElement("button.copy", label);
  button.onclick = async () => {
    button.textContent = await copyText(lines.join("\n")) ? "Copied" : "Copying is blocked";
    setTimeout(() => { button.textContent = label; }, 2000);
  };
  return button;
}

// Renders the first few items, and a button for more.
function renderPaged(list, items, renderItem, size, container = list) {
  let shown = 0;
  const button = createElement("button.more");
  button.onclick = () => {
    const next = items.slice(shown, shown + (shown ? Math.min(Math.max(4 * shown, 100), 2000) : size));
    list.append(...next.map((item, n) => renderItem(item, shown + n)));
    shown += next.length;
    button.textContent = `Show more (${formatNumber(items.length - shown)} left)`;
    if (shown < items.length) container.append(button); else button.remove();
  };
  button.onclick();
  return container;
}

// The items for which `isMatch` holds come first, so a search shows them without paging.
function renderLines(items, renderItem = createCode, isMatch = matchesQuery) {
  const ordered = query ? [...items.filter((item) => isMatch(item)), ...items.filter((item) => !isMatch(item))] : items;
  return renderPaged(createElement("div.lines"), ordered, renderItem, 6);
}

const renderCopyable = (kind, label, lines, content = renderLines(lines, createCode, () => true)) => (
  createElement(`div.copyable.${kind}`, content, createCopyButton(label, lines)));

function renderTable(headings, items, listCells) {
  const body = createElement("tbody");
  const head = createElement("thead", createElement("tr", ...headings.map((text) => createElement("th", text))));
  const renderRow = (item) => createElement("tr", ...listCells(item).map((cell, n) => {
    const element = createElement("td", cell);
    if (element.textContent && n) element.dataset.label = headings[n]; // shown on a narrow screen
    return element;
  }));
  return renderPaged(body, items, renderRow, 100, createElement("div", createElement("table", head, body)));
}

function renderDefinitions(rows) {
  return createElement("dl", ...rows.filter((row) => row?.[1]).flatMap(([label, value]) => [createElement("dt", label), createElement("dd", value)]));
}

// Findings

function renderPath(instance, target) {
  const chain = findChain(instance, target);
  const renderStep = (path, kind, arrow) => {
    const directory = createElement("small", path.slice(0, Math.max(path.lastIndexOf("/"), 0)));
    const node = Object.assign(createElement("div.node", createCode(getBaseName(path)), directory), { title: path });
    return createElement(`li.${kind}`, arrow && createElement("span.arrow", arrow), node);
  };
  const steps = chain.map((path, n) => renderStep(path, n === chain.length - 1 ? "hit" : "via", n > 0 && "loads"));
  const shownNames = new Set([...chain, target.path, ...target.file.symlinks].map(getBaseName));
  const others = [...instance.libraries, ...instance.objects.slice(chain.length > 1 ? 1 : 0)];
  const other = others.find((path) => !shownNames.has(getBaseName(path)) && instance.message.includes(getBaseName(path)));
  return createElement("ol.path", ...steps, other && renderStep(other, "other", other.includes("/") ? "involves" : "needs"));
}

// `pairs` are the instances and targets that a card shows. Returns the wording that holds for all of them.
function selectWording(f, pairs, isWhole) {
  if (isWhole && f.targets.length > 1) return f;
  const instances = listDistinct(pairs.map((pair) => pair[0]));
  const listAll = (key) => listDistinct(instances.flatMap((instance) => instance[key]));
  const selectText = (key) => listAll(key).length > MAX_JOINED_TEXTS ? f[key] : listAll(key).join("; ");
  return {
    message: selectText("message"), fix: selectText("fix"), run_time: selectText("run_time"),
    symbols: listAll("symbols"), objects: listAll("objects"), isUnknown: instances.some((instance) => instance.isUnknown),
  };
}

function renderCommands(f, wording, isWhole) {
  if (!f.fix_commands.length) return null;
  // The commands are proved only as a sequence, so those that change other targets cannot be left out.
  const ownPaths = new Set(wording.objects);
  const script = f.fix_commands.join("\n");
  const isShared = !isWhole && f.targets.some((t) => !ownPaths.has(t.path) && script.includes(t.path));
  return isShared
    ? createLink({ cause: findings.indexOf(f) + 1 }, `Commands for all ${formatCount(f.targets.length, "target")} of this cause`)
    : renderCopyable("commands", "Copy commands", f.fix_commands);
}

function renderAffected(pairs, wording) {
  const renderPair = ([instance, target]) => createElement("div", renderTargetLink(target),
    !instance.isUnknown && instance.message !== wording.message && createElement("span.soft", instance.message));
  return renderLines(pairs, renderPair, (pair) => matchesTarget(pair[1]));
}

function renderBody(f, pairs, wording, targetCount) {
  const isWhole = targetCount === f.targets.length;
  const [instance, target] = pairs[0];
  const example = instance.isUnknown && isWhole ? { ...f, finding: f } : instance;
  const waivers = isWhole && targetCount > 1 ? [f.waiver] : listDistinct(pairs.map((pair) => formatWaiver(...pair)));
  const explanation = rules.get(f.rule)?.explanation;
  return createElement("div.body",
    targetCount > 1 && !example.isUnknown && createElement("p.soft",
      `The ${instance.isUnknown ? "heading, fix, " : ""}path and details are those of `, renderTargetLink(target), "."),
    wording.isUnknown && createElement("p.soft", "This saved report has the heading, path and fix of only one target of this cause."),
    !example.isUnknown && renderPath(example, target),
    renderDefinitions([
      ...example.details.map(([label, text]) => [label, createCode(text)]),
      ["at run time", wording.run_time],
      ["fix", wording.fix && renderCopyable("fix", "Copy fix", [wording.fix], createElement("span", wording.fix))],
      ["commands", renderCommands(f, wording, isWhole)],
      [formatCount(wording.symbols.length, "symbol"), wording.symbols.length && renderLines(wording.symbols)],
      [formatCount(wording.objects.length, "file"), wording.objects.some((path) => path !== target.path) && renderLines(wording.objects)],
      [formatCount(targetCount, "target"), !view.target && renderAffected(pairs, wording)],
      ["same cause", !isWhole && createLink({ cause: findings.indexOf(f) + 1 }, `All ${formatCount(f.targets.length, "target")}`)],
      [targetCount > 1 ? `or waive ${formatCount(targetCount, "target")}` : "or waive", createElement("div",
        renderCopyable("waiver", "Copy waiver", waivers), createElement("small.soft", "in .linkaudit-ignore"))],
      ["about this rule", explanation && renderProse(explanation)],
    ]));
}

function renderCause(f, pairs, isOpen, maxTargetCount) {
  const affected = listDistinct(pairs.map((pair) => pair[1]));
  const isWhole = affected.length === f.targets.length;
  const wording = selectWording(f, pairs, isWhole);
  const bar = createElement("i");
  bar.style.width = `${100 * affected.length / maxTargetCount}%`;
  const unitCount = listUnits(affected).length;
  const reach = (isWhole ? "" : `${formatNumber(affected.length)} of `) + formatCount(f.targets.length, "target")
    + (unitCount ? `${isWhole ? "" : ","} in ${formatCount(unitCount, data.kind)}` : "");
  const title = createElement("span", createElement("span.message", wording.message), createElement("code.soft", f.rule, " "),
    affected.some((target) => f.newTargets.has(target.index)) && createBadge("new"));
  const card = createElement(`details.cause.${f.severity}`,
    createElement("summary", createBadge(f.severity), title, !view.target && createElement("span.reach", reach, bar)));
  card.ontoggle = () => { if (card.children.length < 2) card.append(renderBody(f, pairs, wording, affected.length)); };
  if (isOpen) { card.open = true; card.ontoggle(); }
  return card;
}

// The instances and targets of `f` that the filters select, in the order of the targets.
function selectPairs(f) {
  const listPairs = (isMatch) => f.instances.flatMap((instance) => (
    instance.targets.filter((t) => isInUnit(t) && isMatch(instance, t)).map((t) => [instance, t])));
  const pairs = listPairs((instance, t) => !query || matchesWording(instance) || matchesTarget(t));
  const isMergedMatch = !pairs.length && query && matchesWording(f) && !f.instances.some(matchesWording) && !f.targets.some(matchesTarget);
  return (isMergedMatch ? listPairs(() => true) : pairs).sort((a, b) => a[1].index - b[1].index);
}

// Tabs. Each returns its row count and its content.

function renderCauses() {
  const getRank = (f) => SEVERITIES.indexOf(f.severity);
  const rows = findings.filter((f, n) => matchesFilters(f) && (!view.cause || Number(view.cause) === n + 1))
    .map((f) => [f, selectPairs(f)])
    .filter((row) => row[1].length)
    .sort((a, b) => getRank(a[0]) - getRank(b[0]) || b[1].length - a[1].length);
  const maxTargetCount = rows.reduce((most, row) => Math.max(most, row[1].length), 1);
  return [rows.length, renderPaged(createElement("div"), rows, (row, n) => renderCause(...row, n === 0, maxTargetCount), 50)];
}

function renderTargetName(t) {
  const symlink = query && !matchesQuery(getBaseName(t.path)) && t.file.symlinks.find((path) => matchesQuery(getBaseName(path)));
  return createElement("span", createLink({ target: t.path, unit: t.unit }, createCode(t.path)),
    symlink && createElement("span.soft", ` as ${getBaseName(symlink)}`));
}

const renderTargetTable = (rows) => renderTable(["Status", "Target", units.length ? Kind : "", "Findings"], rows,
  (t) => [createBadge(t.status), renderTargetName(t), t.unit, listDistinct(t.instances.map((i) => i.finding.rule)).join(", ")]);

function renderTargets() {
  const rows = sortTargets(targets
    .filter((t) => isInUnit(t) && (!view.status || t.status === view.status))
    .filter((t) => !query || matchesTarget(t) || t.instances.some(matchesWording))
    .filter((t) => !view.rule || t.instances.some((instance) => instance.finding.rule === view.rule)));
  return [rows.length, renderTargetTable(rows)];
}

function renderUnits() {
  const counts = new Map(units.map((unit) => [unit, [0, 0, 0, 0]]));
  for (const t of targets) if (t.unit) counts.get(t.unit)[STATUSES.indexOf(t.status)] += 1;
  const rows = [...counts].filter(([unit]) => matchesQuery(unit)).sort(([, a], [, b]) => b[0] - a[0] || b[1] - a[1]);
  return [rows.length, renderTable(["Status", Kind, ...STATUSES], rows,
    ([unit, n]) => [createBadge(STATUSES[n.findIndex(Boolean)]), createLink({ tab: "Causes", unit }, unit), ...n.map(formatNumber)])];
}

// An item of a cell is a text, or the index of a target with that path.
const matchesItem = (item) => typeof item === "number" ? matchesTarget(targets[item]) : matchesQuery(item);
function renderItem(item) {
  if (typeof item === "number") return createLink({ target: targets[item].path }, createCode(targets[item].path));
  return unitSet.has(item) ? createLink({ tab: "Targets", unit: item }, item) : createElement("span", item);
}
const listRowCells = ([first, ...rest]) => [
  createBadge(first), ...rest.map((cell) => Array.isArray(cell) ? renderLines(cell, renderItem, matchesItem) : cell)];

function createTableTab([title, headings, allRows], ...preamble) {
  return {
    title, total: allRows.length, filters: [],
    renderTab() {
      const rows = allRows.filter((row) => !query || row.flat().some(matchesItem));
      return [rows.length, createElement("div", ...preamble, renderTable(headings, rows, listRowCells))];
    },
  };
}

const plan = data.plan;
const tabs = [
  plan && createTableTab(plan.table, plan.rebuild.length && createCopyButton("Copy the rebuild list", plan.rebuild)),
  { title: "Causes", total: findings.length, filters: ["severity", "rule", "unit"], renderTab: renderCauses },
  { title: "Targets", total: targets.length, filters: ["status", "rule", "unit"], renderTab: renderTargets },
  units.length && { title: `${Kind}s`, total: units.length, filters: [], renderTab: renderUnits },
  ...data.tables.map((table) => createTableTab(table)),
].filter(Boolean);
const findTab = (title) => tabs.find((tab) => tab.title === title);

// One target

function renderMentions(target, [title, headings, allRows, column]) {
  const isTarget = (item) => typeof item === "number" ? targets[item].path === target.path : item === target.unit;
  const rows = column ? allRows.filter((row) => Array.isArray(row[column]) && row[column].some(isTarget)) : [];
  const dropColumn = (cells) => cells.filter((_, n) => n !== column);
  const heading = title === "Plan" && target.unit ? `Plan for ${target.unit}` : title;
  return rows.length && createElement("section", createElement("h3", heading),
    renderTable(dropColumn(headings), rows, (row) => listRowCells(dropColumn(row))));
}

function renderLoads(target) {
  const loads = listLoads(target);
  const names = new Map((loads ?? []).map((load) => [load.realPath, getBaseName(load.name)]));
  const listCells = ({ name, path, realPath, foundBy, neededBy }) => {
    const link = files.has(realPath) ? createLink({ target: realPath, unit: target.unit }, createCode(path)) : createCode(path);
    const requester = neededBy ? names.get(neededBy) ?? neededBy : target.path;
    return [createCode(name), path ? link : createBadge("missing"), foundBy, createCode(getBaseName(requester))];
  };
  return createElement("section.loads", createElement("h3", "Libraries, in load order"), loads?.length
    ? renderTable(["Name", "File", "Found by", "Needed by"], loads, listCells)
    : createElement("p.soft", loads ? "It loads no library." : "The report has no load order for this target."));
}

// `view.target` is a path, a symlink's path or a file name.
function findTargets() {
  const hasName = (path) => path === view.target || getBaseName(path) === view.target;
  const matches = files.get(view.target)?.targets ?? targets.filter((t) => hasName(t.path) || t.file.symlinks.some(hasName));
  const inUnit = matches.filter((t) => t.unit === (view.unit ?? ""));
  return inUnit.length ? inUnit : matches;
}

function renderTargetView() {
  const matches = findTargets();
  if (!matches.length) return createElement("p.empty", `${view.target} is not in this report.`);
  if (matches.length > 1) return renderTargetTable(matches);
  const [target] = matches;
  const { symlinks, targets: siblings } = target.file;
  const renderSibling = (t) => createElement("div", createLink({ target: t.path, unit: t.unit }, t.unit || t.path), " ", createBadge(t.status));
  const renderCard = (instance, n) => renderCause(instance.finding, [[instance, target]], n < 5, 1);
  return createElement("article.target",
    createElement("h2", getBaseName(target.path), " ", createBadge(target.status)),
    renderDefinitions([
      ["path", createCode(target.path)],
      ["also named", symlinks.length && renderLines(symlinks)],
      [data.kind, target.unit && createLink({ tab: "Targets", unit: target.unit }, target.unit)],
      ["also audited in", siblings.length > 1 && renderLines(siblings.filter((t) => t !== target), renderSibling)],
    ]),
    plan && renderMentions(target, plan.table),
    createElement("section", createElement("h3", "Findings"), target.instances.length
      ? renderPaged(createElement("div"), target.instances, renderCard, 50) : createElement("p.soft", "None.")),
    ...data.tables.map((table) => renderMentions(target, table)),
    renderLoads(target));
}

// The page

const lookUpTargets = () => query ? sortTargets(targets.filter(matchesTarget)) : [];

function renderLookup(matches) {
  const renderMatch = (t) => createElement("div", createBadge(t.status), renderTargetName(t), t.unit && createElement("span.soft", t.unit));
  $("lookup").hidden = !matches.length;
  $("lookup").replaceChildren(...matches.slice(0, MAX_LOOKUP_ROWS).map(renderMatch));
  if (matches.length > MAX_LOOKUP_ROWS) {
    $("lookup").append(createLink({ tab: "Targets", text: view.text }, `All ${formatCount(matches.length, "matching target")}`));
  }
}

function selectTab() {
  if (view.target) return null;
  const isFiltered = view.cause || view.unit || view.rule || view.severity;
  return findTab(view.tab) ?? findTab(isFiltered ? "Causes" : data.isEmpty && "Not checked") ?? tabs[0];
}

function renderView() {
  query = view.target ? "" : (view.text || "").trim().toLowerCase();
  const tab = selectTab();
  $("tabs").replaceChildren(...tabs.map((other) => {
    const state = tab ? { ...view, cause: "", tab: other.title } : { tab: other.title };
    const item = createLink(state, other.title, " ", createElement("span.badge", formatNumber(other.total)));
    if (other === tab) item.setAttribute("aria-current", "page");
    return item;
  }));
  for (const id of FILTERS) $(id).hidden = id !== "text" && !(tab?.filters.includes(id) && $(id).length > 1);
  $("count").hidden = !tab;
  $("clear").hidden = !tab || !(view.cause || FILTERS.some((id) => view[id]));
  renderLookup(tab?.title === "Targets" ? [] : lookUpTargets());
  if (!tab) return $("list").replaceChildren(renderTargetView());
  const [rowCount, content] = tab.renderTab();
  const emptyText = tab.total ? `Nothing in ${tab.title} matches.` : data.isEmpty ? "Nothing was audited." : "No findings.";
  $("list").replaceChildren(rowCount ? content : createElement("p.empty", emptyText));
  $("count").textContent = `${formatNumber(rowCount)} of ${formatNumber(tab.total)}`;
  $("clear").href = buildHash({ tab: tab.title });
}

function renderHeadline() {
  const total = formatCount(targets.length, "target");
  const errorCount = findings.filter((f) => f.severity === "error").length;
  if (plan) {
    const counts = plan.counts.filter(([, count], n) => count || !n).map(([label, count]) => `${formatNumber(count)} ${label}`);
    $("plan").append(createLink({ tab: "Plan" }, plan.title), `: ${counts.join(", ")}.`);
  }
  if (data.isEmpty) {
    $("verdict").append(createElement("strong", "Nothing was audited."), " ");
  } else {
    $("verdict").append(errorCount
      ? `${formatCount(errorCount, "cause")} ${errorCount === 1 ? "breaks" : "break"} ${formatNumber(data.recap.failed)} of ${total}. `
      : `No errors found in ${total}. `);
  }
  if (data.changeCounts) {
    const counts = data.changeCounts.filter(([, count], n) => count || !n).map(([label, count]) => `${formatNumber(count)} ${label}`);
    const text = `Since the older report: ${counts.join(", ")}.`;
    $("verdict").append(data.tables.some(([title]) => title === "Changes") ? createLink({ tab: "Changes" }, text) : text, " ");
  }
  if (data.recap.skipped) {
    $("verdict").append(createLink({ tab: "Not checked" }, `${formatCount(data.recap.skipped, "target")} not checked in full.`), " ");
  }
  if (data.hasFailures) $("verdict").append(createLink({ tab: "Not checked" }, createElement("strong", "The audit is incomplete.")));
  const isFileList = data.scope.length === files.size && data.scope.every((path) => files.has(path));
  const scope = data.scope.flatMap((path, n) => [n ? ", " : "", createCode(path)]);
  const details = [
    units.length && (units.length === 1 ? `${data.kind} ${units[0]}` : formatCount(units.length, data.kind)),
    data.shard[1] > 1 && `shard ${data.shard.join(" of ")}`,
  ];
  const time = createElement("time", data.auditedAt.replace(/T(\d\d:\d\d):\d\dZ$/, " $1 UTC") || "time not recorded");
  $("scope").append(isFileList ? "" : "Files under ", ...scope, scope.length ? " · " : "", ...details.filter(Boolean).map((text) => `${text} · `), time);
  $("recap").append(...STATUSES.map((status) => Object.assign(
    createLink({ tab: "Targets", status }, createElement("b", formatNumber(data.recap[status])), status),
    { className: data.recap[status] ? status : "" })));
}

function addOptions(id, allLabel, values) {
  $(id).append(new Option(allLabel, ""));
  for (const value of values) $(id).append(new Option(value, value));
}
addOptions("severity", "All severities", listDistinct(findings.map((f) => f.severity)));
addOptions("status", "All statuses", STATUSES);
addOptions("rule", "All rules", listDistinct(findings.map((f) => f.rule)).sort());
addOptions("unit", `All ${data.kind}s`, units);
renderHeadline();

$("filters").oninput = ({ target: field }) => {
  const method = view.target ? "pushState" : "replaceState"; // Back returns to the target
  if (view.target) {
    view = { tab: "Targets" };
    $("unit").value = "";
  }
  view = { ...view, tab: selectTab().title, cause: "", [field.id]: field.value };
  renderView();
  try { history[method](null, "", buildHash(view)); } catch { /* a sandboxed frame */ }
};
$("text").onkeydown = ({ key }) => {
  const [target] = key === "Enter" ? lookUpTargets() : [];
  if (target) location.hash = buildHash({ target: target.path, unit: target.unit });
};
window.onhashchange = () => {
  view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  for (const id of FILTERS) $(id).value = view[id] || "";
  renderView();
  if (view.target || view.cause) scrollTo(0, 0);
};
window.onhashchange();
