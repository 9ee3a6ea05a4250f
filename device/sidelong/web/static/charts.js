// The dashboard's drawings, as SVG and tables. Every colour has a pattern, a mark or a number beside it.
import { degrees, element, percent, shape } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [460, 320, 62, 438, 28, 275];
const label = (x, y, text, anchor = "middle", more = {}) => shape("text", { x, y, "text-anchor": anchor, ...more }, text);
const line = (points, kind) => shape("polyline", { points: points.join(" "), class: kind });
const figure = (caption, drawing) => element("figure", {}, element("figcaption", {}, caption), drawing);

function linear(low, high, from, to, ticks) {
  return Object.assign((value) => from + ((value - low) / (high - low)) * (to - from), { ticks });
}

function logarithmic(low, high, from, to, name) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const scale = linear(first, last, from, to), step = Math.ceil((last - first) / 5);
  const ticks = [];
  for (let power = last; power >= first; power -= step) ticks.push([10 ** power, name(10 ** power)]);
  return Object.assign((value) => scale(Math.max(Math.log10(value), first)), { ticks });
}

function plot(title, x, across, y, up, ...marks) {
  return figure(title, shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    x.ticks.flatMap(([at, text]) => [line([x(at), TOP, x(at), BOTTOM], "grid"), label(x(at), BOTTOM + 17, text)]),
    y.ticks.flatMap(([at, text]) => [line([LEFT, y(at), RIGHT, y(at)], "grid"), label(LEFT - 5, y(at) + 4, text, "end")]),
    label((LEFT + RIGHT) / 2, HEIGHT - 6, across), label(4, 14, up, "start"), ...marks));
}

export function detCurve({ det, genuine_pairs, impostor_pairs_compared }) {
  if (!det) return figure("DET curve", element("p", { className: "dim" }, "It needs sessions of two or more eyes."));
  const x = logarithmic(0.9 / impostor_pairs_compared, 1, LEFT, RIGHT, percent);
  const y = logarithmic(0.9 / genuine_pairs, 1, BOTTOM, TOP, percent);
  const curve = line(det.fmr.flatMap((fmr, i) => [x(fmr), y(det.fnmr[i])]), "first");
  return plot("DET curve (no errors lies on the axes)", x, "False matches", y, "False non-matches", curve);
}

export function histograms({ histogram: { edges, genuine, impostor }, threshold }) {
  const x = linear(0, edges.at(-1), LEFT, RIGHT, [0, 0.2, 0.4, 0.6].map((at) => [at, `${at}`]));
  const y = logarithmic(0.5, Math.max(...genuine, ...impostor, 10), BOTTOM, TOP, (n) => (n < 1 ? "0" : n.toLocaleString()));
  const steps = (counts, kind) => line(counts.flatMap((n, i) => [x(edges[i]), y(n), x(edges[i + 1]), y(n)]), kind);
  return plot("Distances (solid: same eye; dotted: different eyes)", x, "Distance", y, "Pairs",
    steps(genuine, "first"), steps(impostor, "second"),
    line([x(threshold), TOP, x(threshold), BOTTOM], "rule"), label(x(threshold), TOP - 6, "threshold"));
}

export function heatMap(cells) {
  const angles = [...new Set(cells.map((cell) => cell.enrol))];
  const worst = Math.max(0.01, ...cells.map((cell) => cell.eer ?? 0));
  const heading = (angle, scope) => element("th", { scope }, degrees(angle));
  const box = ({ eer }) => {
    const made = element("td", {}, eer == null ? "–" : `${Number((100 * eer).toFixed(1))}`);
    made.style.background = `hsl(${215 - 200 * (eer ?? 0) / worst} 60% 26%)`;
    return made;
  };
  const rows = angles.map((angle) => element("tr", {}, heading(angle, "row"), cells.filter((c) => c.enrol === angle).map(box)));
  const head = element("tr", {}, element("td"), angles.map((angle) => heading(angle, "col")));
  const map = element("div", { className: "scroll" }, element("table", { className: "heat" }, head, rows));
  return figure("EER in %, by enrolment angle (down) and probe angle (across)", map);
}

// One spoke for each stop, seen from above with the eye at the bottom. It fills outwards as its frames are taken.
export function arc({ stops, frames }, current) {
  const reach = Math.max(50, ...stops.map((stop) => Math.abs(stop.angle_deg)));
  const at = (angle, radius) => [180 + radius * Math.sin((angle / reach) * 1.15), 172 - radius * Math.cos((angle / reach) * 1.15)];
  const width = Math.min(16, 200 / stops.length), done = stops.filter((stop) => !stop.owed).length;
  const spoke = (angle, share, kind) => shape("polyline", { points: [...at(angle, 95), ...at(angle, 95 + 48 * share)].join(" "), class: kind, "stroke-width": width });
  return shape("svg", { viewBox: "0 0 360 186", role: "img", "aria-label": `${done} of ${stops.length} angles done` },
    current != null && line([180, 172, ...at(current, 92)], "rule"),
    stops.flatMap(({ angle_deg: angle, owed }) => [
      spoke(angle, 1, "owed"), spoke(angle, 1 - owed / frames, "taken"),
      stops.length <= 13 && label(...at(angle, 156 + Math.abs(angle / reach) * 8), degrees(angle)),
      !owed && stops.length <= 13 && label(at(angle, 119)[0], at(angle, 119)[1] + 4, "✓", "middle", { class: "tick" }),
    ]),
    shape("circle", { cx: 180, cy: 172, r: 8, class: "first" }), label(356, 178, `${done} of ${stops.length} angles`, "end"));
}
