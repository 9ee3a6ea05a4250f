import { get, post } from "../api.js";
import { $, action, complain, element, fill, once, onChange, say, when } from "../dom.js";
import { reportView } from "./report.js";

const startOf = (id) => id.replace(/(....)(..)(..)-(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z");

async function showReport() {
  const id = $("report-id").value;
  $("report-choice").hidden = !id;
  if (!id) return fill($("report"), element("p", { className: "dim" }, "No report yet. Record sessions under Capture, then run one."));
  const report = await get(`reports/${id}`);
  if (id !== $("report-id").value) return; // another was chosen meanwhile
  $("report-download").href = `/api/reports/${id}/report.html`;
  $("report-files").href = `/api/reports/${id}/files.zip`;
  $("report-files").hidden = !report.files.length;
  fill($("report"), reportView(id, report));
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

$("evaluation").onsubmit = once(() => {
  const chosen = [...$("evaluation-sessions").querySelectorAll(":checked")].map((box) => box.value);
  return post("reports", {
    sessions: $("evaluation-all").checked ? null : chosen,
    across_visits: $("evaluation-visits").checked,
    by: $("evaluation-by").value.split(",").map((field) => field.trim()).filter(Boolean),
  });
});
$("evaluation-all").onchange = action(listSessions);
$("evaluation-cancel").onclick = action(() => post("reports/cancel"));
$("report-id").onchange = action(showReport);
