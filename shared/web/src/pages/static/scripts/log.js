// A log stays at its end as it grows, until the reader scrolls up. Then it holds still.

function followLog() {
  const log = one(".log[data-follow]:not([data-keep])");
  log?.scrollTo({ top: log.scrollHeight });
}

on("scroll", ".log[data-follow]", (log) => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  if (isAtEnd === log.hasAttribute("data-keep")) shownVersion = undefined;
  log.toggleAttribute("data-keep", !isAtEnd);
});

whenParsed(followLog);
document.addEventListener("refreshed", followLog);

// A gateway limits the size of a reply, so a log is fetched in parts.
on("click", "[data-download]", async (button) => {
  const [address, parts] = [new URL(button.dataset.download, location), []];
  button.disabled = true;
  try {
    for (let token = ""; token !== null && parts.at(-1)?.size !== 0; ) {
      if (token) address.searchParams.set("token", token);
      const response = await fetch(address, { headers: { Accept: "text/plain" } });
      if (!response.ok) throw new Error(`status ${response.status}`);
      parts.push(await response.blob());
      token = response.headers.get("Leeward-Continuation-Token");
    }
    const link = element("a", { href: URL.createObjectURL(new Blob(parts)), download: button.dataset.name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    toast(`The log could not be downloaded: ${error.message}`);
  }
  button.disabled = false;
});
