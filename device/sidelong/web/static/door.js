// The screen for the person at the camera. The station chooses what to show, and in which words.
import { request } from "./api.js";
import { $, say, showPicture } from "./dom.js";

const PERIOD_MS = 125, RETRY_MS = 1000, TIMEOUT_MS = 2000;
const STEADY_MS = 300; // an instruction must last this long to be shown, so that a blink does not flash another
const SIGNS = { left: "←", right: "→", up: "↑", down: "↓", match: "✓", enrolled: "✓", no_match: "✕", refused: "✕", lens: "✕", unavailable: "⚠" };
const TONES = { match: "good", enrolled: "good", no_match: "bad", refused: "bad", lens: "bad", unavailable: "bad" };
const NOTES_HZ = { good: [660, 880], bad: [220, 165] }, NOTE_S = 0.15;
let unavailable = "Out of service";
let shown = {}, coming = {}, sounded, audio;

function play(tone) {
  if (audio.state !== "running") return; // queued notes would sound at the first touch, for someone else
  NOTES_HZ[tone].forEach((frequency, index) => {
    const note = new OscillatorNode(audio, { frequency }), start = audio.currentTime + index * NOTE_S;
    note.connect(new GainNode(audio, { gain: 0.3 })).connect(audio.destination);
    note.start(start);
    note.stop(start + NOTE_S);
  });
}

function show(screen) {
  showPicture($("mirror"), screen.picture);
  document.documentElement.classList.toggle("bright", Boolean(screen.bright)); // to make the pupil shrink
  if (screen.show !== coming.show) coming = { show: screen.show, since: performance.now() };
  const urgent = screen.result || shown.result || !screen.picture || !shown.show;
  if (!urgent && performance.now() - coming.since < STEADY_MS) return;
  shown = screen;
  say($("instruction"), screen.text);
  say($("sign"), SIGNS[screen.show] ?? "");
  document.body.className = TONES[screen.show] ?? "";
  if (screen.sound && screen.result && screen.result !== sounded && TONES[screen.show]) play(TONES[screen.show]);
  sounded = screen.result ?? sounded;
}

// A browser allows sound and the full screen only after a touch, unless it runs as a kiosk.
onclick = () => {
  audio?.resume();
  document.documentElement.requestFullscreen?.().catch(() => {});
};

for (;;) {
  let pause = PERIOD_MS;
  try {
    const screen = await request("GET", "screen", null, TIMEOUT_MS);
    document.documentElement.lang = screen.language.replace("_", "-");
    unavailable = screen.unavailable_text;
    if (screen.sound) audio ??= new AudioContext();
    show(screen);
  } catch {
    show({ show: "unavailable", text: unavailable });
    sounded = null; // a station that restarts numbers its results afresh
    pause = RETRY_MS;
  }
  await new Promise((resume) => setTimeout(resume, pause));
}
