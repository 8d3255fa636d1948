// Links lead straight to the platform. That one was opened is reported on the side.
const token = document.querySelector("[name=token]")?.value;
for (const link of document.querySelectorAll("a[data-item]")) {
  const report = () => token && navigator.sendBeacon("/learn", new URLSearchParams({ token, action: "open", value: link.dataset.item }));
  link.addEventListener("click", report);
  link.addEventListener("auxclick", report);
}
document.querySelector("[data-focus]")?.focus();
