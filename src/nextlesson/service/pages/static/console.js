// The console works without this. It only saves waiting and clicks.
const region = (page) => page.querySelector("[data-live]");

async function refresh(address) {
  const reply = await fetch(address);
  const fresh = region(new DOMParser().parseFromString(await reply.text(), "text/html"));
  if (reply.redirected || !fresh) return location.assign(reply.url);
  region(document).replaceChildren(...fresh.childNodes);
}

async function poll() {
  if (!document.querySelector("[data-busy]")) return;
  await refresh(location.href).catch(() => {});
  setTimeout(poll, 1000);
}
setTimeout(poll, 700);

document.querySelector("#what-if")?.addEventListener("change", ({ target, currentTarget: form }) => {
  if (target.name === "add") return;
  const query = new URLSearchParams(new FormData(form));
  query.delete("add");
  history.replaceState(null, "", `?${query}`);
  refresh(location.href);
});

const drop = document.querySelector(".drop");
if (drop) {
  const input = drop.querySelector("input");
  input.addEventListener("change", () => {
    drop.querySelector("strong").textContent = Array.from(input.files, (file) => file.name).join(", ");
  });
  for (const name of ["dragenter", "dragleave", "drop"]) {
    drop.addEventListener(name, () => drop.classList.toggle("over", name === "dragenter"));
  }
  input.form.timezone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
}

document.addEventListener("submit", ({ target }) => target.querySelector("[data-waiting]")?.removeAttribute("hidden"));

// An import stores what was last read, so a changed role must be read first.
document.addEventListener("input", ({ target }) => {
  if (!target.closest(".mapping")) return;
  document.querySelector("[data-import]")?.setAttribute("disabled", "");
  document.querySelector("[data-changed]")?.removeAttribute("hidden");
});
