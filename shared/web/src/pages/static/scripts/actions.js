// Every change goes through the REST API, which checks the role and writes the audit log.
// A form or a button names its request in `data-api`, as in "PATCH dags/etl".

/** Numbers keep their digits, which a JavaScript number would round. */
const parseExactly = (text) =>
  JSON.parse(text, (_, value, token) => (typeof value === "number" && token ? JSON.rawJSON(token.source) : value));

async function callApi(request, body) {
  const [method, path] = request.split(" ");
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${page.dataset.root}/api/v2/${path}`, options).catch(() => {
    throw new Error("Leeward could not be reached. Check whether the change took effect, then try again.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (response.status === 401) throw new Error("Your session has ended. Reload the page to sign in again.");
  const fields = Array.isArray(reply.detail) && reply.detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join("; ");
  throw new Error(fields || reply.detail || `The request failed with status ${response.status}.`);
}

const fieldReaders = {
  text: (text) => text,
  number: (text) => parseExactly(text.replace(/^(-?)0+(?=\d)/, "$1").replace(/^(-?)\./, "$10.")),
  json: parseExactly,
  lines: (text) => text.split("\n").filter((line) => line.trim()),
};

/** An empty field gives what its `data-empty` holds, or is left out. */
function valueOf(field) {
  const { type, empty } = field.dataset;
  if (field.matches("fieldset")) return all(":checked", field).map((box) => parseExactly(box.value));
  if (field.type === "checkbox") return field.checked;
  if (field.dataset.instant) return field.dataset.instant === "now" ? new Date().toISOString() : field.dataset.instant;
  if (field.value === "") return empty && JSON.parse(empty);
  try {
    return (fieldReaders[type ?? field.type] ?? fieldReaders.text)(field.value);
  } catch (error) {
    throw new Error(`${field.labels[0].textContent.trim()} is not valid JSON: ${error.message}`);
  }
}

/** `data-in` puts a field inside an object. With no name, the field's own keys go there. */
function bodyOf(form, submitter) {
  const body = parseExactly(form.dataset.body ?? "{}");
  for (const field of all("[name]:not(fieldset *), [data-in]", form)) {
    const value = valueOf(field);
    if (value === undefined) continue;
    if (!field.name && (value?.constructor !== Object || Array.isArray(value))) {
      throw new Error(`${field.labels[0].textContent.trim()} must be a JSON object, such as {"key": "value"}.`);
    }
    Object.assign(field.dataset.in ? (body[field.dataset.in] ??= {}) : body, field.name ? { [field.name]: value } : value);
  }
  return { ...body, ...parseExactly(submitter?.dataset.body ?? "{}") };
}

/** `data-then` is the page to go to, with the reply's fields in braces. Without it, this page is refreshed. */
async function finish(source, reply) {
  const { then, done, reveal } = source.dataset;
  if (then) return location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(reply[name])));
  source.closest("dialog")?.close();
  if (reveal) {
    one("#revealed input").value = reply[reveal];
    one("#revealed").showModal();
  }
  if (done) toast(done);
  await live.now();
}

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  one("[role=alert]", form).textContent = "";
  try {
    await finish(form, await callApi(form.dataset.api, bodyOf(form, event.submitter)));
  } catch (error) {
    one("[role=alert]", form).textContent = error.message;
  }
  form.ariaBusy = null;
});

function confirmed(question, detail, verb) {
  const dialog = one("#confirm");
  [one("h2", dialog).textContent, one("p", dialog).textContent, one(".primary", dialog).textContent] = [question, detail, verb];
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function isMeant({ ask, detail, verb, countRuns }) {
  if (ask) return confirmed(ask, detail, verb);
  const runs = countRuns ? (await callApi(countRuns)).runs : 0;
  return runs < 2 || confirmed("Unpause and catch up?", `This starts ${counted(runs, "run")} for past dates.`, "Unpause");
}

on("click", "button[data-api]", async (button) => {
  // A refresh may give the button to another row while the question is open.
  const action = button.cloneNode();
  const { api, body } = action.dataset;
  try {
    if (await isMeant(action.dataset)) await finish(action, await callApi(api, body && JSON.parse(body)));
  } catch (error) {
    toast(error.message);
  }
});

const PREVIEW_ROWS = 200;

function previewRow({ task_id, map_index, state, dag_run_id, logical_date }) {
  if (!task_id) return element("li", {}, wallClock(new Date(logical_date)));
  const glyph = element("span", { className: `glyph ${state?.replace("awaiting_input", "deferred") ?? "none"}`, title: state ?? "no status" });
  const run = element("span", { className: "muted small push" }, dag_run_id);
  return element("li", {}, glyph, map_index >= 0 ? `${task_id} [${map_index}]` : task_id, run);
}

/** Asks the API what the form would touch. */
async function preview(form) {
  const box = one(".preview", form);
  const turn = (box.turn = Symbol());
  if (!form.checkValidity()) return box.replaceChildren();
  let lines;
  try {
    const reply = await callApi(box.dataset.request, { ...bodyOf(form), ...JSON.parse(box.dataset.body ?? "{}") });
    const rows = reply.task_instances ?? reply.backfills;
    const count = counted(reply.total_entries, reply.backfills ? "run" : "task");
    lines = [element("p", {}, `${box.dataset.verb} ${count}`), element("ul", {}, ...rows.slice(0, PREVIEW_ROWS).map(previewRow))];
  } catch (error) {
    lines = [element("p", { className: "bad" }, error.message)];
  }
  if (box.turn === turn) box.replaceChildren(...lines);
}

on("change", "form:has(.preview[data-request])", preview);
whenParsed(() => all("main form:has(.preview[data-request]):not(dialog *)").forEach(preview));

on("click", "[data-dialog]", (button) => {
  const dialog = one(`#${button.dataset.dialog}`);
  dialog.showModal();
  if (one(".preview[data-request]", dialog)) preview(one("form", dialog));
});

on("click", "[data-close]", (button) => button.closest("dialog").close());
on("close", "#revealed", (dialog) => (one("input", dialog).value = ""));
on("focus", "#revealed input", (field) => field.select());
