import { frameUrl, get, post } from "../api.js";
import { arc } from "../charts.js";
import { $, action, button, complain, degrees, dialog, element, fill, onChange, pager, say, table, when } from "../dom.js";
import { camerasIn, erase, panelIn } from "../widgets.js";

const PAGE = 10;
const showCameras = camerasIn($("capture-cameras"));
const showState = panelIn($("session-state"));
let current = null; // the station's `capture`
let wanted = null; // the angle that a manual stage asks for
let skip = 0;

const isRunning = (capture) => ["moving", "capturing"].includes(capture?.state);
const titleOf = ({ subject, eye }) => `${subject}, ${eye} eye`;
const retake = (id, angle_deg) => post(`captures/${id}/redo`, { angle_deg });
const thumbnail = (id, file, alt) => element("img", { src: frameUrl(id, file, { side: 240 }), alt, loading: "lazy" });

async function listSessions(from = skip) {
  const sessions = await get("captures", { skip: (skip = from), limit: PAGE + 1 });
  const row = (session) => [
    when(session.time), titleOf(session), `${session.images}`, session.owed ? `${session.owed} takes to go` : "✓ complete",
    element("span", { className: "row" },
      button("View", () => view(session.id), `View ${titleOf(session)}`),
      button(session.owed ? "Resume" : "Reopen", () => post(`captures/${session.id}/resume`)),
      element("a", { href: `/api/captures/${session.id}/archive.zip`, download: "", ariaLabel: `Download ${titleOf(session)}` }, "Download")),
  ];
  fill($("sessions-list"), table(["Started", "Subject", "Images", "State", "Actions"], sessions.slice(0, PAGE).map(row), "None yet."));
  pager($("sessions-pager"), skip > 0, sessions.length > PAGE, (step) => listSessions(skip + step * PAGE));
}

async function view(id) {
  const session = await get(`captures/${id}`);
  const stops = session.stops.map(({ angle_deg, takes }) => [
    element("h3", {}, `${degrees(angle_deg)}${takes.length ? "" : ": no frames"}`),
    element("div", { className: "thumbnails" }, takes.flat().map(({ file, camera }) => thumbnail(id, file, `${camera} camera`))),
  ]);
  const consent = element("p", { className: "dim" }, `Agreed on ${when(session.consent.time)}: “${session.consent.statement}”`);
  if (await dialog(titleOf(session), [consent, ...stops.flat()], "Erase this person…")) {
    await erase(session.subject);
    await listSessions();
  }
}

export async function enter({ rig: { capture } }) {
  $("plan-angles").value ||= capture.angles.join(" ");
  $("plan-frames").value ||= capture.frames;
  say($("consent-statement"), capture.consent);
  await listSessions(0);
}

function wordsFor({ state, angle_deg, note, session }) {
  if (wanted != null) return [`Move to ${degrees(wanted)}`, "Put the camera there, then press Enter."];
  const left = `Takes to go: ${session.owed}.`;
  return {
    moving: [angle_deg == null ? "Starting…" : `Moving to ${degrees(angle_deg)}`, "Keep looking straight ahead."],
    capturing: [`Capturing at ${degrees(angle_deg)}`, note ?? left],
    paused: ["‖ Paused", left],
    fault: ["⚠ Stopped by a fault", `${note}. ${left}`, "bad"],
    incomplete: ["⚠ Some angles are missing", `Too few good frames came. Resume tries them again. ${left}`, "bad"],
    done: ["✓ Complete", `${session.images} images. Choose a picture to take its angle again.`, "good"],
  }[state];
}

const showArc = onChange((session, angle) => fill($("session-arc"), session && arc(session, angle)));
const showThumbnails = onChange((id, stops) => fill($("capture-thumbnails"), stops.map(([angle, file]) => {
  const again = button(`↻ ${degrees(angle)}`, () => retake(id, angle), `Retake ${degrees(angle)}`);
  again.prepend(thumbnail(id, file, ""));
  return again;
})));
const refreshList = onChange(() => listSessions().catch(complain));

export function update(state) {
  const opened = !current && state?.capture;
  [current, wanted] = [state?.capture, state?.stage.wanted_deg];
  const session = current?.session;
  showCameras(state);
  $("plan").hidden = Boolean(current);
  $("session").hidden = !current;
  $("homing").hidden = !state || state.stage.homed;
  say($("homing-text"), state?.stage.moving ? "Homing…" : "The stage is not homed.");
  showArc(session, current?.angle_deg);
  // While a stop is being redone its frames are replaced, so it has no picture until it is done.
  showThumbnails(session?.id, (session?.stops ?? []).filter((stop) => !stop.owed).map((stop) => [stop.angle_deg, stop.file]));
  if (state) refreshList(session?.id, isRunning(current));
  if (!current) return;
  if (opened) $("session").focus();
  say($("session-title"), titleOf(session));
  showState(...wordsFor(current));
  say($("session-toggle"), isRunning(current) ? "Pause (Space)" : "Resume (Space)");
  say($("session-close"), isRunning(current) ? "Stop" : "Close");
  $("session-toggle").hidden = !session.owed;
  $("session-retake").hidden = current.angle_deg == null;
  $("session-confirm").hidden = wanted == null;
  if (wanted != null) say($("session-confirm"), `It is at ${degrees(wanted)} (Enter)`);
}

$("plan").onsubmit = action(async () => {
  const angles = $("plan-angles").value.split(/[\s,;]+/).filter(Boolean);
  const who = { subject: $("plan-subject").value, eye: $("plan-eye").value, consent: $("plan-consent").checked };
  await post("captures", { ...who, angles, frames: Number($("plan-frames").value) });
  $("plan-consent").checked = false; // it is given anew for each session
});
$("session-toggle").onclick = action(() => post(isRunning(current) ? "captures/pause" : `captures/${current.session.id}/resume`));
$("session-retake").onclick = action(() => retake(current.session.id, current.angle_deg));
$("session-close").onclick = action(() => post("captures/close"));
$("session-confirm").onclick = action(() => post("stage/confirm", { angle_deg: wanted }));
$("home").onclick = action(async () => {
  if (await dialog("Home the stage?", "The arm may swing past its limits. Nobody must be seated.", "Home")) await post("stage/home");
});

addEventListener("keydown", (event) => {
  if (!current || $("dialog").open || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase(), onControl = event.target.closest("button, a");
  const target = { r: "retake", p: "toggle", " ": !onControl && "toggle", enter: !onControl && "confirm" }[key];
  if (!target || $(`session-${target}`).hidden) return;
  event.preventDefault();
  $(`session-${target}`).click();
});
