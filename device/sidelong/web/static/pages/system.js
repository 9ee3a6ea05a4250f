import { get } from "../api.js";
import { $, action, fill, onChange, table } from "../dom.js";

const flattened = (settings, prefix = "") => Object.entries(settings).flatMap(([key, value]) =>
  value.constructor === Object ? flattened(value, `${prefix}${key}.`) : [[prefix + key, [value].flat().join(", ")]]);

async function check() {
  const rows = (await get("doctor")).map(({ check, ok, detail, fix }) => [ok ? "✓ ok" : "✕ fails", check, ok ? detail : `${detail}. Fix: ${fix}`]);
  fill($("system-checks"), table(["Result", "Check", "Found"], rows));
}

export async function enter({ version, backend, fallback, bundle, encoder, data, rig }) {
  const software = { "Version": version, "Back end": backend, "Why not the GPU": fallback, "Bundle": bundle, "Encoder": encoder, "Data": data };
  fill($("system-software"), table(null, Object.entries(software).filter(([, value]) => value)));
  fill($("system-rig"), table(null, flattened(rig)));
  await check();
}

const showCameras = onChange((rows) => fill($("system-cameras"), table(["Camera", "Frames a second", "Read", "Dropped", "Spoilt", "Lost"], rows)));

export function update(state) {
  const row = ([name, c]) => [name, ...[Math.round(c.fps), c.frames, c.dropped, c.bad_frames, c.faults].map((n) => n.toLocaleString())];
  showCameras(Object.entries(state?.cameras ?? {}).map(row));
}

$("system-again").onclick = action(check);
