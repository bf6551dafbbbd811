"use strict";
// Draws each element of the class "chart" from the JSON inside it. web/page/charts.py writes that.

const DASHED = [8, 5];
const DOTTED = [2, 4];
const charts = new Map();
const zooms = new Map();

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const iso = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ");

/** Three digits, and more where those would round a share up to 1. */
function short(_, value) {
  if (value == null) return "";
  if (value >= 1000) return Math.round(value).toLocaleString("en");
  return Number(value.toPrecision(value < 1 && value >= 0.9995 ? 7 : 3)).toString();
}

/** A threshold is shown whole, since a rounded one flags other rows. */
const exact = (_, value) => (value == null ? "" : String(value));

function line(label, name, dash) {
  return { label, stroke: colour(name), width: 2, dash, value: short, points: { show: false } };
}

function axis(label, more) {
  const rule = { stroke: colour("line"), width: 1 };
  const values = (_, ticks) => ticks.map((tick) => Number(tick.toPrecision(10)).toLocaleString("en", { maximumSignificantDigits: 10 }));
  return { label, labelSize: 20, labelFont: "13px system-ui", stroke: colour("quiet"), grid: rule, ticks: rule, values, ...more };
}

/** As wide as its longest number. */
const valueAxis = (label) => axis(label, { size: (_, values) => 20 + 7 * Math.max(2, ...(values ?? []).map((text) => text.length)) });

function plot(box, options, data) {
  const markers = { dash: (chart, index) => ({ 8: "dashed", 2: "dotted" })[chart.series[index].dash?.[0]] ?? "solid" };
  return new uPlot({ width: box.clientWidth, height: 260, legend: { markers }, ...options }, data, box);
}

function caption(chart, text, x, y, name = "ink") {
  const { ctx, bbox } = chart;
  const gap = 6 * devicePixelRatio;
  const toTheLeft = x > bbox.left + bbox.width / 2;
  Object.assign(ctx, { fillStyle: colour(name), strokeStyle: colour("card"), lineWidth: gap / 2, textBaseline: "middle" });
  Object.assign(ctx, { font: `${12 * devicePixelRatio}px system-ui`, textAlign: toTheLeft ? "right" : "left" });
  ctx.setLineDash([]);
  ctx.strokeText(text, toTheLeft ? x - gap : x + gap, y);
  ctx.fillText(text, toTheLeft ? x - gap : x + gap, y);
}

function upright(chart, at, text, row = 0) {
  const { ctx, bbox } = chart;
  const x = chart.valToPos(at, "x", true);
  if (x < bbox.left || x > bbox.left + bbox.width) return;
  ctx.save();
  ctx.fillStyle = colour("ink");
  ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
  caption(chart, text, x, bbox.top + bbox.height - (12 + 16 * row) * devicePixelRatio);
  ctx.restore();
}

/** Calls `paint` with the left and right edge of a span of time, which is at least `narrowest` wide. */
function within(chart, [from, to], narrowest, paint) {
  const { ctx, bbox } = chart;
  const right = Math.min(chart.valToPos(to, "x", true), bbox.left + bbox.width);
  const left = Math.max(Math.min(chart.valToPos(from, "x", true), right - narrowest * devicePixelRatio), bbox.left);
  if (right <= left || from > chart.scales.x.max) return;
  ctx.save();
  ctx.beginPath();
  ctx.rect(left, bbox.top, right - left, bbox.height);
  ctx.clip();
  paint(left, right);
  ctx.restore();
}

function hatch(chart, { range, severity }) {
  const { ctx, bbox } = chart;
  within(chart, range, 8, (left, right) => {
    ctx.beginPath();
    const lean = severity === "critical" ? bbox.height : -bbox.height;
    for (let x = left - bbox.height; x < right + bbox.height; x += 8 * devicePixelRatio) {
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x + lean, bbox.top + bbox.height);
    }
    Object.assign(ctx, { strokeStyle: colour(severity === "critical" ? "red" : "orange"), globalAlpha: 0.4, lineWidth: devicePixelRatio });
    ctx.setLineDash([]);
    ctx.stroke();
  });
}

/** The newest estimate, with its interval. It stands at the chart's edge, where a line would be cut off. */
function pin(chart, { times, value, low, high }) {
  if (value.at(-1) == null || times.at(-1) > chart.scales.x.max) return;
  const { ctx, bbox } = chart;
  const x = chart.valToPos(times.at(-1), "x", true) + 8 * devicePixelRatio;
  const [middle, bottom, top] = [value, low, high].map((series) => Math.min(Math.max(chart.valToPos(series.at(-1), "y", true), bbox.top), bbox.top + bbox.height));
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour("violet"), fillStyle: colour("card"), lineWidth: 2 * devicePixelRatio });
  ctx.setLineDash([]);
  ctx.stroke(new Path2D(`M ${x} ${top} V ${bottom}`));
  ctx.beginPath();
  ctx.arc(x, middle, 4 * devicePixelRatio, 0, 2 * Math.PI);
  ctx.fill();
  ctx.stroke();
  ctx.restore();
}

function shadeAsRestated(chart, range) {
  const { ctx, bbox } = chart;
  within(chart, range, 0, (left, right) => {
    ctx.fillStyle = colour("restated");
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    Object.assign(ctx, { fillStyle: colour("quiet"), font: `${12 * devicePixelRatio}px system-ui`, textAlign: "left", textBaseline: "middle" });
    if (right - left > 64 * devicePixelRatio) ctx.fillText("restated", left + 6 * devicePixelRatio, bbox.top + bbox.height - 12 * devicePixelRatio);
  });
}

function tickTime(seconds, step) {
  if (step < 86400 && seconds % 86400) return iso(seconds).slice(11, step < 60 ? 19 : 16);
  return new Date(seconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
}

/** The options of any chart over time. Dragging zooms in, and that outlasts a refresh. */
function overTime(box, range, hooks) {
  box.ondblclick = () => {
    zooms.delete(box.id);
    drawChart(box);
  };
  const keepZoom = (chart) => {
    const { left, width } = chart.select;
    if (width) zooms.set(box.id, [chart.posToVal(left, "x"), chart.posToVal(left + width, "x")]);
  };
  return {
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    padding: [10, 18, 0, 0],
    axes: [axis(undefined, { space: 70, values: (_, ticks, __, ___, step) => ticks.map((tick) => tickTime(tick, step)), size: 30 }), valueAxis()],
    hooks: { setSelect: [keepZoom], ...hooks },
    x: { range: () => zooms.get(box.id) ?? range },
    time: { label: "time", class: "on-hover", value: (_, seconds) => (seconds == null ? "" : iso(seconds).slice(0, 16)) },
  };
}

/** A value between two gaps has no line to show it, so it gets a dot. */
function withDots(series) {
  const alone = (chart, index) => {
    const defined = chart.data[index].flatMap((value, at) => (value === undefined ? [] : [[value, at]]));
    return defined.flatMap(([value, at], place) => (value != null && defined[place - 1]?.[0] == null && defined[place + 1]?.[0] == null ? [at] : []));
  };
  return { ...series, points: { show: false, filter: alone, size: 8, fill: series.stroke } };
}

function metricHistory(box, { name, is_share, range, times, value, low, high, provisional, restated, limits, estimate, alerts, marks }) {
  const bound = (label, kind) => ({ label, class: kind, auto: false, width: 0, value: short, points: { show: false } });
  const touchesProvisional = (at) => provisional[at - 1] || provisional[at] || provisional[at + 1];
  const lines = [
    [withDots(line(name, "blue")), value.map((one, at) => (provisional[at] ? null : one))],
    [bound("low", "on-hover"), low],
    [bound("high", "on-hover"), high],
  ];
  if (provisional.includes(true)) lines.push([withDots(line("provisional", "quiet", DOTTED)), value.map((one, at) => (touchesProvisional(at) ? one : null))]);
  const tables = [[times, ...lines.map(([, values]) => values)]];
  const series = lines.map(([one]) => one);
  const bands = [{ series: [3, 2], fill: colour("band") }];
  const end = Math.max(range[1], times.at(-1) + 0.001);
  for (const limit of limits) {
    tables.push([[...times, end], [...limit.value, limit.value.at(-1)]]);
    series.push({ ...line(limit.name, "red", DASHED), value: exact, paths: uPlot.paths.stepped({ align: 1 }) });
  }
  if (estimate) {
    tables.push([estimate.times, estimate.value, estimate.low, estimate.high]);
    series.push(line("estimate", "violet", DOTTED), bound("", "unlisted"), bound("", "unlisted"));
    bands.push({ series: [series.length, series.length - 1], fill: colour("violet-band") });
  }
  const first = Math.max(range[0], Math.min(times[0], range[1] - 3600));
  const annotate = (chart) => {
    restated.forEach((span) => shadeAsRestated(chart, span));
    alerts.forEach((span) => hatch(chart, span));
    marks.forEach(([at, text], place) => upright(chart, at, text, 1 + (place % 3)));
    if (estimate) pin(chart, estimate);
  };
  const { x, time, ...options } = overTime(box, [first, end], { draw: [annotate] });
  // A few windows with hardly a row have intervals from 0 to 1, which would flatten all the rest.
  const widths = low.flatMap((one, at) => (one == null ? [] : [high[at] - one])).sort((one, other) => one - other);
  const withMargin = (_, min, max) => {
    if (min == null) return [0, 1];
    const margin = Math.max((max - min) / 12, widths[widths.length >> 1] ?? 0) || max / 20 || 0.05;
    return [Math.max(min - margin, 0), Math.min(max + margin, is_share ? 1 : Infinity)];
  };
  return plot(box, { ...options, scales: { x, y: { range: withMargin } }, series: [time, ...series], bands }, uPlot.join(tables));
}

function signal(box, { name, range, times, value, alerts }) {
  const { x, time, ...options } = overTime(box, [Math.max(range[0], times[0]), range[1]], { draw: [(chart) => alerts.forEach((span) => hatch(chart, span))] });
  const series = [time, { ...withDots(line(name, "violet")), width: 1.5, class: "on-hover" }];
  return plot(box, { ...options, height: 120, scales: { x, y: { range: (_, __, max) => [0, 1.1 * max || 1] } }, series }, [times, value]);
}

function tradeoff(box, { recall, precision, threshold, chance, deployed }) {
  const mark = (chart) => {
    if (deployed.precision == null) return;
    const [x, y] = [chart.valToPos(deployed.recall, "x", true), chart.valToPos(deployed.precision, "y", true)];
    chart.ctx.save();
    chart.ctx.fillStyle = colour("ink");
    chart.ctx.beginPath();
    chart.ctx.arc(x, y, 5 * devicePixelRatio, 0, 2 * Math.PI);
    chart.ctx.fill();
    caption(chart, "deployed", x, y + 12 * devicePixelRatio);
    chart.ctx.restore();
  };
  // Average precision is the area under these steps, each of which reaches back to the recall before it.
  const steps = { ...line("precision", "blue"), paths: uPlot.paths.stepped({ align: -1 }) };
  steps.value = (_, value, __, at) => (value == null || at === 0 ? "" : `${short(_, value)} at threshold ${threshold[at - 1]}`);
  return plot(
    box,
    {
      scales: { x: { time: false, range: [0, 1] }, y: { range: [0, 1.02] } },
      axes: [axis("recall", { size: 30 }), valueAxis("precision")],
      series: [{ label: "recall", class: "on-hover", value: short }, steps, line("chance", "quiet", DASHED)],
      hooks: { draw: [mark] },
    },
    [[0, ...recall], [precision[0], ...precision], [chance, ...recall.map(() => chance)]],
  );
}

function thresholds(box, { threshold, precision, recall, f1, deployed }) {
  return plot(
    box,
    {
      scales: { x: { time: false }, y: { range: [0, 1.02] } },
      axes: [axis("threshold", { size: 30, space: 70 }), valueAxis()],
      series: [{ label: "threshold", class: "on-hover", value: exact }, line("precision", "blue"), line("recall", "orange", DASHED), line("F1", "green", DOTTED)],
      hooks: { draw: [(chart) => deployed.at != null && upright(chart, deployed.at, `deployed ${deployed.at}`)] },
    },
    [threshold, precision, recall, f1].map((series) => (threshold[0] > threshold.at(-1) ? series.toReversed() : series)),
  );
}

function drawChart(box) {
  const data = JSON.parse(box.firstElementChild.textContent);
  charts.get(box)?.destroy();
  charts.set(box, { history: metricHistory, signal, tradeoff, thresholds }[data.kind](box, data));
}

// A chart is drawn when it first comes near the screen, so a report of many models opens as fast as one of a few.
const nearScreen = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && !charts.has(target) && target.isConnected && drawChart(target)),
  { rootMargin: "3000px" },
);

const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const chart = charts.get(target);
    if (chart && target.clientWidth && chart.width !== target.clientWidth) chart.setSize({ width: target.clientWidth, height: chart.height });
  }
});

function addCharts(part) {
  for (const box of part.querySelectorAll(".chart")) {
    nearScreen.observe(box);
    resizes.observe(box);
    const { top, bottom } = box.getBoundingClientRect();
    if (box.checkVisibility?.() && bottom > 0 && top < innerHeight) drawChart(box); // At once, or a refresh would flicker.
  }
}

function removeCharts(part) {
  for (const box of part.querySelectorAll(".chart")) {
    nearScreen.unobserve(box);
    resizes.unobserve(box);
    charts.get(box)?.destroy();
    charts.delete(box);
  }
}

const redrawCharts = () => [...charts.keys()].forEach(drawChart);
