// Parts that several pages show. Each `...In(parent)` returns the function that redraws it from the station's state.
import { request } from "./api.js";
import { degrees, dialog, element, fill, onChange, say, showPicture } from "./dom.js";

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export function camerasIn(parent) {
  const figures = new Map();
  return (state) => {
    for (const name of Object.keys(state?.cameras ?? {})) {
      if (figures.has(name)) continue;
      const image = element("img", { alt: `What the ${name} camera sees`, hidden: true });
      const caption = element("figcaption");
      parent.append(element("figure", {}, element("div", { className: "screen" }, image), caption));
      figures.set(name, { image, caption });
    }
    for (const [name, { image, caption }] of figures) {
      const camera = state?.cameras[name], source = state?.pictures?.[name];
      const exposure = camera?.exposure_ms ? `, exposure\u00a0${camera.exposure_ms.toFixed(1)}\u00a0ms` : "";
      const title = figures.size > 1 ? `${capitalised(name)} camera` : "Camera";
      showPicture(image, source);
      say(caption, `${title}: ${source ? `${camera.fps.toFixed(0)}\u00a0fps${exposure}` : "no picture"}`);
    }
  };
}

export function panelIn(parent) {
  const headline = element("strong"), detail = element("span");
  const bar = element("progress", { ariaLabel: "Progress", hidden: true });
  fill(parent, headline, detail, bar);
  return onChange((title, text, tone = "", share = null) => {
    say(headline, title);
    say(detail, text);
    parent.className = `verdict ${tone}`;
    bar.hidden = share === null;
    bar.value = share ?? 0;
  });
}

export const figuresOf = ({ distance, threshold }) => `distance ${distance.toFixed(3)}, threshold ${threshold.toFixed(3)}`;
export const gazeOf = ({ yaw_deg, pitch_deg }) => `yaw ${degrees(Math.round(yaw_deg))}, pitch ${degrees(Math.round(pitch_deg))}`;

function wordsFor(verdict) {
  switch (verdict.outcome) {
    case "match": return ["✓ Match", `${verdict.name}: ${figuresOf(verdict)}`, "good"];
    case "no match": return ["✕ No match", capitalised(figuresOf(verdict)), "bad"];
    case "enrolled": return ["✓ Enrolled", `${verdict.name}${verdict.eye && `, ${verdict.eye} eye`}`, "good"];
    case "no usable iris": return ["⚠ No usable iris", verdict.refusal?.advice ?? "No frame came in time.", "bad"];
    default: return ["⚠ Not done", verdict.detail, "bad"];
  }
}

// The verdict is the station's own, so it also shows attempts that a program began, and ends when the station says so.
export function verdictIn(parent, hint) {
  const show = panelIn(parent);
  return (state) => {
    if (!state) return show("Not connected", "Waiting for the station.");
    if (state.fault) return show("⚠ No camera", "Nobody can be recognised until it is back.", "bad");
    const advice = state.reading?.refusal?.advice;
    const { attempt, verdict } = state;
    if (attempt) return show("Reading…", advice ?? "Hold still.", "", attempt.frames / attempt.of);
    if (verdict && verdict.id > outdated) return show(...wordsFor(verdict));
    show(state.reading?.usable ? "Iris in view" : "Waiting for an eye", advice ?? hint);
  };
}

let outdated = 0; // verdicts up to this number belong to a request before the operator's latest
let latest = 0;

export function noteVerdict(state) {
  if (!state) outdated = latest = 0;
  else latest = state.verdict?.id ?? latest;
}

export function attempt(action, body) {
  outdated = latest;
  return request("POST", action, body);
}

export async function erase(name) {
  const warning = "Their templates, their capture sessions and any report made from those are erased. This cannot be undone.";
  if (!(await dialog(`Erase ${name}?`, warning, "Erase"))) return false;
  await request("DELETE", `people?${new URLSearchParams({ name })}`);
  return true;
}
