// The server writes times in UTC. This shows them in the viewer's zone, unless they chose UTC.

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const shownZone = () => (localStorage.utc ? "UTC" : ownZone);

/** As "2027-01-02 08:30:00", on the clock of the shown zone. */
function wallClock(date) {
  const offset = localStorage.utc ? 0 : date.getTimezoneOffset() * 60_000;
  return new Date(date - offset).toISOString().slice(0, 19).replace("T", " ");
}

const fromWallClock = (text) => new Date(localStorage.utc ? `${text}Z` : text);

function fromNow(date) {
  const seconds = (date - Date.now()) / 1000;
  const units = { d: 86_400, h: 3600, min: 60 };
  const unit = Object.keys(units).find((name) => Math.abs(seconds) >= units[name] * (name === "min" ? 1 : 1.5));
  if (!unit) return seconds > 2 ? `in ${Math.round(seconds)} s` : "just now";
  const amount = `${Math.round(Math.abs(seconds) / units[unit])} ${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

const dayAndMonth = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const timeStyles = {
  full: wallClock,
  relative: fromNow,
  clock: (date) => wallClock(date).slice(11, 16),
  day: (date) => dayAndMonth.format(new Date(wallClock(date).slice(0, 10))),
  short: (date) => `${timeStyles.day(date)}, ${timeStyles.clock(date)}`,
};

function showTimes(within) {
  for (const time of all("[datetime]", within)) {
    const date = new Date(time.getAttribute("datetime"));
    time.textContent = timeStyles[time.dataset.style ?? "full"](date);
    if (time.matches("time:not(a *)")) time.title = `${wallClock(date)} ${shownZone()}`;
  }
  for (const name of all("[data-zone]", within)) name.textContent = shownZone();
}

/** A field keeps its instant when the zone changes. */
function fillTimeFields() {
  for (const field of all("input[data-instant]")) {
    field.value = wallClock(field.dataset.instant === "now" ? new Date() : new Date(field.dataset.instant));
  }
}

on("change", "input[type=datetime-local]", (field) => {
  if (field.value) field.dataset.instant = fromWallClock(field.value).toISOString();
  else delete field.dataset.instant;
});

on("click", "[data-switch-zone]", () => {
  localStorage.utc = localStorage.utc ? "" : "yes";
  showTimes(document);
  fillTimeFields();
});

whenParsed(() => {
  showTimes(document);
  fillTimeFields();
});
