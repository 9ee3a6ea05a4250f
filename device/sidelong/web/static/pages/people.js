import { get, request } from "../api.js";
import { $, action, button, dialog, element, fill, pager, say, table, when } from "../dom.js";
import { attempt, camerasIn, erase, verdictIn } from "../widgets.js";

const PEOPLE_PAGE = 10, TRAIL_PAGE = 10;
const showCameras = camerasIn($("people-cameras"));
const showVerdict = verdictIn($("people-verdict"), "Type a name and press Enrol.");
let afters = [""]; // the name that each page so far starts after
let trail = { skip: 0 };
let asked = 0;
let typing;

async function listPeople() {
  const number = ++asked;
  const eyes = await get("people", { search: $("people-search").value, after: afters.at(-1), limit: PEOPLE_PAGE + 1 });
  if (number !== asked) return; // a later search has overtaken this one
  const names = [...new Set(eyes.map(({ name }) => name))], shown = names.slice(0, PEOPLE_PAGE);
  const row = (name) => [
    name,
    eyes.filter((eye) => eye.name === name).map(({ eye }) => eye || "side not given").join(", "),
    element("span", { className: "row" },
      button("Trail", () => listTrail({ name, skip: 0 }).then(() => $("trail-title").focus()), `Trail of ${name}`),
      button("Rename", () => rename(name), `Rename ${name}`),
      button("Remove", async () => (await erase(name)) && enter(), `Remove ${name}`)),
  ];
  const nobody = $("people-search").value ? "Nobody has such a name." : "Nobody is enrolled yet.";
  fill($("people-list"), table(["Name", "Eyes", "Actions"], shown.map(row), nobody));
  pager($("people-pager"), afters.length > 1, names.length > PEOPLE_PAGE, (step) => {
    afters = step > 0 ? [...afters, shown.at(-1)] : afters.slice(0, -1);
    return listPeople();
  });
}

async function listTrail(query) {
  const entries = await get("trail", { ...(trail = query), limit: TRAIL_PAGE + 1 });
  const row = ({ time, action, name, outcome, distance }) => [when(time), action, name ?? "–", outcome, distance?.toFixed(3) ?? ""];
  say($("trail-title"), trail.name ? `Audit trail of ${trail.name}` : "Audit trail");
  $("trail-all").hidden = !trail.name;
  fill($("trail-list"), table(["Time", "Action", "Name", "Outcome", "Distance"], entries.slice(0, TRAIL_PAGE).map(row), "It is empty."));
  pager($("trail-pager"), trail.skip > 0, entries.length > TRAIL_PAGE, (step) => listTrail({ ...trail, skip: trail.skip + step * TRAIL_PAGE }));
}

async function rename(name) {
  const input = element("input", { value: name, required: true, maxLength: 200 });
  if (!(await dialog(`Rename ${name}`, element("label", {}, "New name", input), "Rename")) || input.value === name) return;
  await request("PATCH", "people", { name, new_name: input.value });
  await enter();
}

export async function enter() {
  afters = [""];
  const counting = get("people/count").then((count) => say($("people-count"), `(${count.toLocaleString()})`));
  await Promise.all([listPeople(), listTrail({ skip: 0 }), counting]);
}

export function update(state) {
  showCameras(state);
  showVerdict(state);
}

$("trail-all").onclick = action(() => listTrail({ skip: 0 }));
$("people-search").oninput = () => {
  afters = [""];
  clearTimeout(typing);
  typing = setTimeout(action(listPeople), 150);
};
$("enrol").onsubmit = action(async () => {
  await attempt("enroll", { name: $("enrol-name").value, eye: $("enrol-eye").value });
  await enter();
});
