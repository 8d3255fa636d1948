// Keeps a login's secret, and fetches it again at the launch, in a frame whose cookies may be blocked.
const relay = JSON.parse(document.getElementById("relay").textContent);
const WAIT_MS = 1500;

function attempt(action) {
  try { return action(); } catch { return null; }
}

// LTI's platform storage. Gives null if the platform has none, or does not answer.
function askPlatform(subject, more) {
  const frame = attempt(() => relay.storage && (relay.storage === "_parent" ? parent : parent.frames[relay.storage]));
  if (!frame) return null;
  const id = String(Math.random());
  return new Promise((resolve) => {
    setTimeout(() => resolve(null), WAIT_MS);
    addEventListener("message", ({ origin, data }) => {
      const isReply = origin === relay.origin && data?.subject === `${subject}.response` && data.message_id === id;
      if (isReply) resolve(data.error ? null : data);
    });
    frame.postMessage({ subject, message_id: id, key: relay.name, ...more }, relay.origin);
  });
}

async function keep() {
  const inFrame = () => attempt(() => (sessionStorage.setItem(relay.name, relay.binding), true));
  const inCookie = () => attempt(() => document.cookie.includes(relay.name));
  const withPlatform = await askPlatform("lti.put_data", { value: relay.binding });
  const isKept = inFrame() || inCookie() || withPlatform;
  if (isKept) location.replace(relay.onward);
  else document.getElementById("way-out").hidden = false;
}

async function fetchAgain() {
  const form = document.querySelector("form");
  const own = attempt(() => sessionStorage.getItem(relay.name));
  attempt(() => sessionStorage.removeItem(relay.name));
  form.binding.value = own || (await askPlatform("lti.get_data"))?.value || "lost";
  form.submit();
}

relay.step === "keep" ? keep() : fetchAgain();
