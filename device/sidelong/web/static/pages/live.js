import { request } from "../api.js";
import { $, action, degrees, element, fill, say, showPicture } from "../dom.js";
import { attempt, camerasIn, gazeOf, verdictIn } from "../widgets.js";

// For each measure that a gate limits: its name, and the top of its meter.
const METERS = {
  eye_confidence: ["Eye found", 1], iris_width_px: ["Iris width, px", 400], tilt_deg: ["Tilt, °", 90],
  usable_share: ["Share in view", 1], blur: ["Blur", 0.2], contrast: ["Contrast", 0.05], information_bits: ["Detail, bits", 3000],
};
const showCameras = camerasIn($("live-cameras"));
const showVerdict = verdictIn($("live-verdict"), "Type a name and press Enrol. Then press Verify.");
let meters = [];
let known = null; // the name last enrolled or verified here
let work = Promise.resolve();
let waiting = 0;

function meter({ measure, limit, is_floor }) {
  const [title, top] = METERS[measure] ?? [measure, 2 * limit];
  const bar = element("span", { className: "bar" }), mark = element("span", { className: "limit" }), value = element("b");
  mark.style.left = `${(100 * limit) / top}%`;
  const node = element("div", {}, element("span", {}, title), value, element("span", { className: "track" }, bar, mark),
    element("small", { className: "dim" }, `${is_floor ? "at least" : "at most"} ${limit}`));
  const show = (quality) => {
    const measured = quality?.[measure], passes = is_floor ? measured >= limit : measured <= limit;
    say(value, measured == null ? "–" : `${passes ? "✓" : "✕"} ${Number(measured.toPrecision(measured < 1 ? 2 : 3))}`);
    bar.style.width = `${Math.min(100, (100 * (measured ?? 0)) / top)}%`;
    node.className = passes ? "" : "fails";
  };
  return { node, show };
}

export function enter({ gates }) {
  meters = gates.map(meter);
  fill($("meters"), meters.map(({ node }) => node));
}

function showSeat(seat) {
  $("virtual").hidden = !seat;
  if (!seat || waiting || $("virtual").contains(document.activeElement)) return;
  const people = [...new Set([1, 2, 3, 4, 5, 6, seat.subject, 0])];
  if (`${people}` !== `${[...$("virtual-subject").options].map((option) => option.value)}`) {
    fill($("virtual-subject"), people.map((value) => element("option", { value }, value ? `Person ${value}` : "Nobody")));
  }
  $("virtual-subject").value = seat.subject;
  $("virtual-angle").value = seat.angle_deg;
  say($("virtual-degrees"), degrees(seat.angle_deg));
}

export function update(state) {
  showCameras(state);
  showVerdict(state);
  showPicture($("live-strip"), state?.pictures?.strip);
  showSeat(state?.virtual);
  for (const { show } of meters) show(state?.reading?.quality);
  const timings = Object.entries(state?.cameras.moving.timings_ms ?? {}).map(([step, ms]) => `${step} ${ms.toFixed(1)}`);
  const gaze = state?.reading?.gaze;
  say($("live-times"), `${gaze ? `Gaze: ${gazeOf(gaze)}. ` : ""}${timings.length ? `Milliseconds: ${timings.join(", ")}.` : ""}`);
}

// The station takes one attempt at a time, so the operator's requests wait their turn here.
function inTurn(task) {
  waiting += 1;
  const result = work.then(task).finally(() => (waiting -= 1));
  work = result.catch(() => {});
  return result;
}

$("attempt").onsubmit = action(async ({ submitter: { value: kind } }) => {
  const name = $("attempt-name").value, eye = $("attempt-eye").value;
  if (waiting > 1) return;
  const result = await inTurn(() => attempt(kind, { enroll: { name, eye }, verify: { name } }[kind]));
  if (result.enrolled || kind === "verify") known = name;
});

$("virtual-angle").oninput = () => say($("virtual-degrees"), degrees(Number($("virtual-angle").value)));
$("virtual").onchange = action(() => inTurn(async () => {
  if (waiting > 1) return; // a later change is waiting, and will send the controls as they then stand
  const subject = Number($("virtual-subject").value);
  await request("PUT", "virtual", { subject, angle_deg: Number($("virtual-angle").value) });
  if (subject && $("virtual-again").checked && known === $("attempt-name").value) await attempt("verify", { name: known });
}));
