"use strict";
// Text from the capture enters the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const el = (tag, classes, ...children) => fill(document.createElement(tag), classes ? { class: classes } : {}, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = (n) => n.toLocaleString("en-US", { maximumSignificantDigits: n < 100 ? 3 : 21, maximumFractionDigits: 0 });
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const clock = (time) => new Date(time).toISOString().slice(11, 23);
function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${+(n / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
function seconds(s) {
  const [size, unit] = s < 1 ? [0.001, "ms"] : s < 120 ? [1, "s"] : s < 7200 ? [60, "min"] : [3600, "h"];
  return `${+(s / size).toPrecision(3)} ${unit}`;
}
const shortIds = (text) => text.replace(/(-[0-9a-f]{4}){4}[0-9a-f]{8}/g, "…");
const between = (from, to) => (new Date(to) - new Date(from)) / 1000;

function showTotals() {
  if (data.frames) {
    find("#span").append(`${data.start.slice(0, 10)} ${clock(data.start)} UTC, for ${seconds(between(data.start, data.end))}, ${count(data.frames, "frame")}`);
  }
  const { total } = data;
  find("#totals").append(...[
    ["Findings", number(data.findings.length), data.findings.length ? "bad" : "good"],
    ["Sessions", number(data.session_count)],
    ["Messages sent", number(total.messages)],
    ["Of them resent", number(total.resent), total.resent ? "warn" : ""],
    ["Message bytes", bytes(total.bytes)],
    ["Gaps in the capture", number(data.gaps), data.gaps ? "warn" : ""],
  ].map(([name, value, tone = ""]) => el("div", "card " + tone, el("b", "", value), el("span", "dim", name))));
  find("#warnings").append(...data.warnings.map((text) => el("li", "", text)));
}

function frameButton(frame) {
  const button = el("button", "frame", String(frame));
  const session = data.sessions.find((s) => s.steps.some((step) => step.frame <= frame && frame <= step.last_frame));
  button.disabled = !session;
  button.onclick = () => {
    session.open();
    document.querySelectorAll(".chosen").forEach((row) => row.classList.remove("chosen"));
    const { row } = session.steps.findLast((step) => step.frame <= frame && frame <= step.last_frame);
    row.classList.add("chosen");
    row.scrollIntoView({ block: "center" });
  };
  return button;
}

function showFindings() {
  const cards = data.findings.map((f) => el("article", "card finding " + f.certainty,
    el("div", "head", el("span", "badge", f.certainty), el("h3", "", f.title), el("code", "dim", f.code),
      el("span", "evidence dim", f.count > 1 ? `${number(f.count)} times, frames` : "frames", ...f.frames.map(frameButton))),
    el("p", "", f.detail),
    el("p", "dim", el("b", "", "Remedy: "), f.remedy)));
  const none = data.session_count ? "Nothing in this capture points to a failure." : "This capture holds no MSMQ session.";
  find("#findings").append(...(cards.length ? cards : [el("p", "card finding good", none)]));
}

function chart(title, values, format, tone) {
  const [width, height, left, top] = [560, 96, 66, 8];
  const { start, step_seconds: step } = data.rates;
  const rates = values.map((v) => v / step);
  const peak = Math.max(...rates) || 1;
  const slot = (width - left) / Math.max(rates.length, 1);
  const at = (i) => clock(new Date(start).getTime() + i * step * 1000).slice(0, step < 1 ? 12 : 8);
  const y = (rate) => top + height * (1 - rate / peak);
  const axis = [0, peak / 2, peak].flatMap((rate) => [
    svg("line", { x1: left, x2: width, y1: y(rate), y2: y(rate) }),
    svg("text", { x: left - 6, y: y(rate) + 4, "text-anchor": "end" }, format(rate))]);
  const times = ["start", "middle", "end"].map((anchor, i) =>
    svg("text", { x: left + (i * (width - left)) / 2, y: top + height + 16, "text-anchor": anchor }, at((i * rates.length) / 2)));
  const bars = rates.flatMap((rate, i) => rate ? [svg("rect",
    { x: left + i * slot, width: slot * 0.85, y: Math.min(y(rate), y(0) - 1), height: Math.max(y(0) - y(rate), 1) },
    svg("title", {}, `${at(i)}: ${format(rate)} a second`))] : []);
  return el("div", "card " + tone, el("h3", "", title, el("span", "dim", ` · steps of ${seconds(step)}`)),
    svg("svg", { viewBox: `0 0 ${width} ${top + height + 20}`, role: "img", "aria-label": title }, ...axis, ...times, ...bars));
}

function showRates() {
  find(".charts").append(
    chart("Messages a second", data.rates.messages, (n) => number(+n.toPrecision(3)), "message"),
    chart("Bytes a second", data.rates.bytes, bytes, "good"));
  find("#queues").append(...data.queues.map((q) => el("tr", "", el("td", "mono", q.queue), ...[
    number(q.messages), number(q.resent), bytes(q.bytes),
    ...[q.ack_delay.mean_seconds, q.ack_delay.max_seconds].map((s) => (q.ack_delay.count ? seconds(s) : "–")),
    q.stalls.count ? `${number(q.stalls.count)}, for ${seconds(q.stalls.total_seconds)}` : "0",
  ].map((text) => el("td", "number", text)))));
}

function diagram(session) {
  const line = (classes, frame, time, ...lane) => el("div", "step " + classes, el("span", "mono", frame), el("span", "mono", time), el("div", classes ? "" : "lane", ...lane));
  const end = (address, id) => el("div", "", el("b", "", address), el("span", "mono dim", id ?? ""));
  const rows = [line("ends", "frame", "time", end(session.client, session.client_id), end(session.server, session.server_id))];
  let last;
  for (const step of session.steps) {
    const pause = last ? between(last, step.time) : 0;
    if (pause >= 1) rows.push(line("", "", "", el("div", "pause", `${seconds(pause)} later`)));
    if (step.omitted_before) rows.push(line("", "", "", el("div", "pause", `${count(step.omitted_before, "step")} left out`)));
    const text = step.repeats ? `${step.text}, and ${number(step.repeats)} more` : step.text;
    const arrow = el("div", `arrow ${step.tone} ${step.from_client ? "right" : "left"}`, shortIds(text));
    arrow.title = text;
    step.row = line("", String(step.frame), clock(step.time), arrow);
    rows.push(step.row);
    last = step.last_time;
  }
  return el("div", "diagram", ...rows);
}

function showSessions() {
  for (const s of data.sessions) {
    const facts = [count(s.messages, "message"), bytes(s.bytes), seconds(between(s.start, s.end)), s.ending];
    const card = el("details", "card", el("summary", "", el("span", "head",
      el("b", "", `${s.client} → ${s.server}`), el("span", "dim", `${clock(s.start)} · ${facts.join(" · ")}`))));
    const draw = () => card.children.length > 1 || card.append(diagram(s));
    card.ontoggle = draw;
    s.open = () => { draw(); card.open = true; };
    find("#sessions").append(card);
  }
  data.sessions[0]?.open();
  const left = data.connection_count - data.sessions.length;
  if (left > 0) find("#sessions").append(el("p", "dim", `${count(left, "more connection")} left out. mqsniff stats lists them all.`));
}

function messageRow(m) {
  const row = el("tr", "", el("td", "number", String(m.frame)), el("td", "mono", clock(m.time)),
    el("td", "mono", shortIds(m.id)), el("td", "mono", m.queue), el("td", "", m.label), el("td", "", m.delivery),
    el("td", "number", bytes(m.size)), el("td", "", el("span", "badge " + m.tone, m.fate)));
  let detail;
  row.tabIndex = 0;
  row.onkeydown = (event) => event.key === "Enter" && row.click();
  row.onclick = () => {
    detail ??= el("tr", "detail", fill(el("td"), { colspan: 8 }, [el("pre", "", m.trace), ...(m.body ? [el("pre", "card", m.body)] : [])]));
    if (detail.isConnected) detail.remove();
    else row.after(detail);
  };
  return row;
}

function showMessages() {
  const page = 200;
  for (const m of data.messages) m.words = [m.id, m.queue, m.label, m.delivery, m.fate, m.body].join("\n").toLowerCase();
  const list = (limit) => {
    const words = find("#search").value.toLowerCase().split(/\s+/);
    const found = data.messages.filter((m) => words.every((word) => m.words.includes(word)));
    find("#rows").replaceChildren(...found.slice(0, limit).map(messageRow));
    const left = data.message_count - data.messages.length;
    find("#shown").textContent = `${number(found.length)} of ${count(data.messages.length, "message")}` +
      (left ? `; ${number(left)} more are left out, those in trouble last. Filters narrow the report.` : "");
    find("#more").hidden = found.length <= limit;
    find("#more").onclick = () => list(limit * 2);
  };
  find("#search").oninput = () => list(page);
  list(page);
}

showTotals();
showFindings();
showRates();
showSessions();
showMessages();
