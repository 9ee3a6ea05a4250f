import { frameUrl, get, post } from "../api.js";
import { detCurve, heatMap, histograms } from "../charts.js";
import { $, action, button, complain, dialog, element, fill, onChange, percent, say, table, when } from "../dom.js";

const startOf = (id) => id.replace(/(....)(..)(..)-(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z");

async function showPair({ paths, distance }) {
  const sides = await Promise.all(paths.map(async (path) => {
    const [id, file] = path.split("/").slice(-2), { subject, eye } = await get(`captures/${id}`);
    const image = element("img", { src: frameUrl(id, file, { overlay: true }), alt: `Frame ${file}` });
    return element("figure", {}, image, element("figcaption", {}, `${subject}, ${eye} eye: ${file}`));
  }));
  await dialog(`Distance ${distance.toFixed(3)}`, element("div", { className: "pair" }, sides));
}

function worstPairs(title, pairs) {
  const links = pairs.map((pair) => button(pair.distance.toFixed(3), () => showPair(pair), `${title}: ${pair.distance.toFixed(3)}`));
  return element("div", { className: "stack" }, element("h3", {}, `${title} (choose one to see both images)`),
    element("p", { className: "row" }, links.length ? links : "None."));
}

async function showReport() {
  const id = $("report-id").value;
  $("report-choice").hidden = !id;
  if (!id) return fill($("report"), element("p", { className: "dim" }, "No report yet. Record sessions under Capture, then run one."));
  const report = await get(`reports/${id}`), count = (number) => number.toLocaleString();
  $("report-download").href = `/api/reports/${id}/report.html`;
  const headline = {
    "EER": percent(report.eer),
    "Rejected at the threshold": percent(report.fnmr_at_threshold),
    "False matches": `${count(report.false_matches)} of ${count(report.impostor_pairs)}`,
    "Images": `${count(report.images)} of ${count(report.eyes)} eyes`,
    "Refused images": count(report.refused.length),
  };
  fill($("report"),
    element("div", { className: "scroll headline" }, table(Object.keys(headline), [Object.values(headline)])),
    element("div", { className: "charts" }, detCurve(report), histograms(report), report.angles && heatMap(report.angles.table)),
    element("div", { className: "pair" },
      worstPairs("Same eye, furthest apart", report.worst_genuine), worstPairs("Different eyes, closest", report.worst_impostor)));
}

async function listReports() {
  fill($("report-id"), (await get("reports")).map((value) => element("option", { value }, when(startOf(value)))));
  await showReport();
}

async function listSessions() {
  $("evaluation-sessions").hidden = $("evaluation-all").checked;
  if ($("evaluation-all").checked) return;
  const choice = ({ id, subject, eye, time }) =>
    element("label", { className: "check" }, element("input", { type: "checkbox", value: id }), `${subject}, ${eye} eye, ${when(time)}`);
  fill($("evaluation-sessions"), (await get("captures", { limit: 1000 })).map(choice));
}

export const enter = () => Promise.all([listReports(), listSessions()]);

const refreshWhenDone = onChange((id) => id && listReports().catch(complain));

export function update(state) {
  const job = state?.evaluation, running = job?.state === "running";
  say($("evaluation-state"), running ? `${job.doing}…` : job?.state === "failed" ? `⚠ ${job.doing}` : "");
  $("evaluation-progress").hidden = $("evaluation-cancel").hidden = !running;
  $("evaluation-progress").value = job?.share ?? 0;
  if (state) refreshWhenDone(job?.state === "done" && job.id);
}

$("evaluation").onsubmit = action(() => {
  const chosen = [...$("evaluation-sessions").querySelectorAll(":checked")].map((box) => box.value);
  return post("reports", { sessions: $("evaluation-all").checked ? null : chosen });
});
$("evaluation-all").onchange = action(listSessions);
$("evaluation-cancel").onclick = action(() => post("reports/cancel"));
$("report-id").onchange = action(showReport);
