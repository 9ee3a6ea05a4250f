const $ = (id) => document.getElementById(id);
const READY = ["Ready", "Type a name and enrol. Then verify."];
const VERDICT_MS = 15000; // after this, a verdict could be taken for the next person's
let attempting = false;
let verdictTimer;

async function request(method, path, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, { method, ...json });
  if (response.ok) return response;
  const { detail } = await response.json();
  throw new Error(Array.isArray(detail) ? detail[0].msg : detail);
}

function announce(headline, detail, tone = "") {
  $("headline").textContent = headline;
  $("detail").textContent = detail;
  $("verdict").className = tone;
  clearTimeout(verdictTimer);
  if (tone) verdictTimer = setTimeout(announce, VERDICT_MS, ...READY);
}

const complain = (error) => announce("⚠ Not done", error.message, "bad");

function announceResult(result) {
  if (!result.frames) return announce("⚠ No usable iris", result.refusal?.advice ?? "No frame came in time.", "bad");
  if (result.enrolled) return announce("✓ Enrolled", `${result.name}, ${result.eye} eye`, "good");
  const figures = `distance ${result.distance.toFixed(3)}, threshold ${result.threshold.toFixed(3)}`;
  if (result.match) announce("✓ Match", `${result.name}: ${figures}`, "good");
  else announce("✕ No match", figures, "bad");
}

async function listPeople() {
  const eyes = new Map();
  for (const { name, eye } of await (await request("GET", "people")).json()) {
    eyes.set(name, [...(eyes.get(name) ?? []), eye || "side not given"]);
  }
  $("people").replaceChildren();
  for (const [name, sides] of eyes) {
    const item = document.createElement("li");
    const remove = Object.assign(document.createElement("button"), { textContent: "Remove", ariaLabel: `Remove ${name}` });
    remove.onclick = () =>
      confirm(`Erase ${name} from the gallery?`) &&
      request("DELETE", `people?${new URLSearchParams({ name })}`).then(listPeople).catch(complain);
    item.append(`${name} (${sides.join(", ")})`, remove);
    $("people").append(item);
  }
}

function setAttempting(value) {
  attempting = value;
  for (const button of $("attempt").querySelectorAll("button")) button.ariaDisabled = value;
}

$("attempt").onsubmit = async (event) => {
  event.preventDefault();
  if (attempting) return;
  const action = event.submitter.value;
  const name = $("name").value;
  setAttempting(true);
  announce("Reading…", "Hold still.");
  try {
    const body = { enroll: { name, eye: $("eye").value }, verify: { name } }[action];
    announceResult(await (await request("POST", action, body)).json());
    await listPeople();
  } catch (error) {
    complain(error);
  }
  setAttempting(false);
};

$("virtual").oninput = () => {
  $("degrees").value = `${$("angle").value}°`;
  if (!attempting) announce(...READY);
  request("PUT", "virtual", { subject: Number($("subject").value), angle_deg: Number($("angle").value) }).catch(complain);
};

async function showPicture(image, path) {
  const blob = await (await request("GET", path)).blob();
  URL.revokeObjectURL(image.src);
  image.hidden = !blob.size;
  if (!blob.size) return;
  image.src = URL.createObjectURL(blob);
  await image.decode();
}

function showState({ reading, fault, virtual }) {
  const advice = reading ? (reading.refusal?.advice ?? "Iris in view.") : "Waiting for the camera…";
  const guidance = fault ? `Camera fault: ${fault}` : advice;
  if ($("guidance").textContent !== guidance) $("guidance").textContent = guidance;
  const gaze = reading?.gaze;
  $("gaze").textContent = gaze ? `Gaze: yaw ${Math.round(gaze.yaw_deg)}°, pitch ${Math.round(gaze.pitch_deg)}°` : "";
  if (virtual && $("virtual").hidden) {
    $("subject").value = virtual.subject;
    $("angle").value = virtual.angle_deg;
    $("degrees").value = `${virtual.angle_deg}°`;
  }
  $("virtual").hidden = !virtual;
}

// Asks for the next frame only once the last is shown, so a slow viewer sees fewer frames, never older ones.
let shown;
let connected = false;
for (;;) {
  try {
    const state = await (await request("GET", "state")).json();
    showState(state);
    if (state.frame !== shown) {
      shown = state.frame;
      await Promise.all([
        showPicture($("frame"), `frame.jpg?overlay=${$("overlay").checked}`),
        showPicture($("strip"), "strip.jpg"),
      ]);
    }
    if (!connected) {
      await listPeople();
      announce(...READY);
    }
    connected = true;
  } catch (error) {
    connected = false;
    $("frame").hidden = $("strip").hidden = true;
    showState({});
    announce("⚠ No connection", error instanceof TypeError ? "The station does not answer. Trying again…" : error.message);
  }
  await new Promise((resume) => setTimeout(resume, connected ? 60 : 1000));
}
