"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const short = (_, value) => (value == null ? "" : Number(value.toPrecision(3)).toString());
const DASHED = [8, 5];
const DOTTED = [2, 4];

function line(label, name, dash) {
  return { label, stroke: colour(name), width: 2, dash, value: short, points: { show: false } };
}

function axis(label, more) {
  const rule = { stroke: colour("line"), width: 1 };
  return { label, labelSize: 20, labelFont: "13px system-ui", stroke: colour("quiet"), grid: rule, ticks: rule, ...more };
}

function plot(box, options, data) {
  const markers = { dash: (chart, index) => ({ 8: "dashed", 2: "dotted" })[chart.series[index].dash?.[0]] ?? "solid" };
  const chart = new uPlot({ width: box.clientWidth, height: 260, legend: { markers }, ...options }, data, box);
  new ResizeObserver(() => box.clientWidth && chart.setSize({ width: box.clientWidth, height: 260 })).observe(box);
  return chart;
}

function caption(chart, text, x, y) {
  const { ctx, bbox } = chart;
  const gap = 8 * devicePixelRatio;
  const toTheLeft = x > bbox.left + bbox.width / 2;
  Object.assign(ctx, { fillStyle: colour("ink"), strokeStyle: colour("card"), lineWidth: gap / 2, textBaseline: "middle" });
  Object.assign(ctx, { font: `${12 * devicePixelRatio}px system-ui`, textAlign: toTheLeft ? "right" : "left" });
  ctx.setLineDash([]);
  ctx.strokeText(text, toTheLeft ? x - gap : x + gap, y);
  ctx.fillText(text, toTheLeft ? x - gap : x + gap, y);
}

function upright(chart, at, text) {
  const { ctx, bbox } = chart;
  const x = chart.valToPos(at, "x", true);
  if (x < bbox.left || x > bbox.left + bbox.width) return;
  ctx.save();
  ctx.fillStyle = colour("ink");
  ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
  caption(chart, text, x, bbox.top + bbox.height - 12 * devicePixelRatio);
  ctx.restore();
}

function hatch(chart, [from, to, severity]) {
  const { ctx, bbox } = chart;
  const right = Math.min(chart.valToPos(to, "x", true), bbox.left + bbox.width);
  const left = Math.max(Math.min(chart.valToPos(from, "x", true), right - 6 * devicePixelRatio), bbox.left);
  if (right <= left) return;
  ctx.save();
  ctx.beginPath();
  ctx.rect(left, bbox.top, right - left, bbox.height);
  ctx.clip();
  ctx.beginPath();
  const lean = severity === "critical" ? bbox.height : -bbox.height;
  for (let x = left - bbox.height; x < right + bbox.height; x += 8 * devicePixelRatio) {
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x + lean, bbox.top + bbox.height);
  }
  Object.assign(ctx, { strokeStyle: colour(severity === "critical" ? "red" : "orange"), globalAlpha: 0.5, lineWidth: devicePixelRatio });
  ctx.setLineDash([]);
  ctx.stroke();
  ctx.restore();
}

function switcher(buttons, choose) {
  buttons.forEach((button, index) =>
    button.addEventListener("click", () => {
      buttons.forEach((other) => other.setAttribute("aria-pressed", other === button));
      choose(index);
    }),
  );
}

function overTime(box, { times, metrics, changes }) {
  let chart;
  const draw = (index) => {
    const { name, value, low, high, limits, spans } = metrics[index];
    const bound = (label) => ({ label, class: "on-hover", width: 0, value: short, points: { show: false } });
    const alone = value.flatMap((one, at) => (one != null && value[at - 1] == null && value[at + 1] == null ? [at] : []));
    const top = name.endsWith("per_day") ? Infinity : 1;
    chart?.destroy();
    chart = plot(
      box,
      {
        tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
        scales: { y: { range: (_, min, max) => (min == null ? [0, 1] : [Math.max(min - 0.03, 0), Math.min(max + 0.03, top)]) } },
        axes: [axis(undefined, { space: 70, values: (_, ticks, __, ___, step) => ticks.map((tick) => tickTime(tick, step)), size: 30 }), axis()],
        series: [
          { label: "time", class: "on-hover", value: (_, seconds) => (seconds == null ? "" : iso(seconds).slice(0, 16)) },
          { ...line(name.replaceAll("_", " "), "blue"), points: { show: false, filter: () => alone } },
          bound("low"),
          bound("high"),
          ...limits.map((limit) => line(limit.name, "red", DASHED)),
        ],
        bands: [{ series: [3, 2], fill: colour("band") }],
        hooks: {
          draw: [
            (drawn) => {
              spans.forEach((span) => hatch(drawn, span));
              changes.forEach(([at, threshold]) => upright(drawn, at, `threshold ${threshold ?? "varies"}`));
            },
          ],
        },
      },
      [times, value, low, high, ...limits.map((limit) => times.map(() => limit.at))],
    );
  };
  const tabs = box.appendChild(Object.assign(document.createElement("div"), { className: "tabs" }));
  const buttons = metrics.map(({ name }) => Object.assign(document.createElement("button"), { textContent: name.replaceAll("_", " ") }));
  tabs.append(...buttons);
  switcher(buttons, draw);
  buttons[0].click();
}

const iso = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ");

function tickTime(seconds, step) {
  if (step < 86400 && seconds % 86400) return iso(seconds).slice(11, step < 60 ? 19 : 16);
  return new Date(seconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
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
  steps.value = (_, value, __, at) => (value == null ? "" : `${short(_, value)} at threshold ${short(_, threshold[Math.max(at - 1, 0)])}`);
  plot(
    box,
    {
      scales: { x: { time: false, range: [0, 1] }, y: { range: [0, 1.02] } },
      axes: [axis("recall", { size: 30 }), axis("precision", { size: 40 })],
      series: [{ label: "recall", class: "on-hover", value: short }, steps, line("chance", "quiet", DASHED)],
      hooks: { draw: [mark] },
    },
    [[0, ...recall], [precision[0], ...precision], [chance, ...recall.map(() => chance)]],
  );
}

function thresholds(box, { threshold, precision, recall, f1, deployed }) {
  const ticks = (_, values) => values.map((value) => Number(value.toPrecision(8)).toString());
  plot(
    box,
    {
      scales: { x: { time: false }, y: { range: [0, 1.02] } },
      axes: [axis("threshold", { size: 30, space: 60, values: ticks }), axis(undefined, { size: 40 })],
      series: [{ label: "threshold", class: "on-hover", value: short }, line("precision", "blue"), line("recall", "orange", DASHED), line("F1", "green", DOTTED)],
      hooks: { draw: [(chart) => deployed.at != null && upright(chart, deployed.at, `deployed ${deployed.at}`)] },
    },
    [threshold, precision, recall, f1].map((series) => (threshold[0] > threshold.at(-1) ? series.toReversed() : series)),
  );
}

// A chart is drawn when it first comes near the screen, so a report of many models opens as fast as one of a few.
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      const data = JSON.parse(target.firstElementChild.textContent);
      ({ history: overTime, tradeoff, thresholds })[data.kind](target, data);
    }
  },
  { rootMargin: "6000px" },
);
document.querySelectorAll(".chart").forEach((box) => nearScreen.observe(box));

for (const tabs of document.querySelectorAll("section > .tabs")) {
  const panels = tabs.parentElement.querySelectorAll(".panel");
  switcher([...tabs.querySelectorAll("button")], (chosen) => panels.forEach((panel, index) => (panel.hidden = index !== chosen)));
}
