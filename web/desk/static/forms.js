// Sends forms, and follows their jobs. The server's side of this is told in routing.py.

const POLL_MS = 500;
const csrf = document.querySelector("meta[name=csrf]");
const again = document.getElementById("again");
const keys = new WeakMap(); // by form: one key makes one job, however often it is sent
const tasks = new WeakMap(); // by the element that shows how it goes
let resume = [];
let idle;

export const copyOf = (id) => document.getElementById(id).content.cloneNode(true);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

export function randomText(letters, length) {
  return Array.from(crypto.getRandomValues(new Uint32Array(length)), (n) => letters[n % letters.length]).join("");
}

// The dialog hides the page, and keeps what is on it for whoever signs in again.
function lock() {
  if (!again.open) again.showModal();
  return new Promise((done) => resume.push(done));
}

function noteUse() {
  clearTimeout(idle);
  if (again) idle = setTimeout(lock, again.dataset.idle * 1000);
}

// Only XMLHttpRequest tells how an upload is going.
function exchange(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(body ? "POST" : "GET", url);
    request.responseType = "blob";
    request.setRequestHeader("X-Desk", "1");
    request.setRequestHeader("X-CSRF-Token", csrf.content);
    request.upload.onprogress = onProgress;
    request.onerror = reject;
    request.onload = () =>
      resolve({ status: request.status, body: request.response, header: (name) => request.getResponseHeader(name) });
    request.send(body);
  });
}

export async function ask(url, body, onProgress) {
  const reply = await exchange(url, body, onProgress);
  if (again && ["not_signed_in", "bad_csrf"].includes(reply.header("X-Code"))) {
    await lock();
    return ask(url, body, onProgress);
  }
  if (reply.status < 400) noteUse();
  return reply;
}

async function fill(element, reply) {
  // What does not come from the desk, such as a proxy's error page, is not shown.
  const html = reply.status < 400 || reply.header("X-Code") ? await reply.body.text() : null;
  if (html === null) return element.replaceChildren(copyOf("offline"));
  const parsed = document.createElement("template");
  parsed.innerHTML = html;
  if (parsed.innerHTML === element.innerHTML) return;
  element.replaceChildren(parsed.content);
  element.querySelectorAll("[data-load]").forEach(load);
}

// Whatever is still on its way to this element will not be shown.
export const abandon = (element) => tasks.delete(element);

// The final reply, or nothing if the server is silent or nobody wants it any more.
export async function follow(url, body, status) {
  const task = {};
  const wanted = () => tasks.get(status) === task && status.isConnected;
  tasks.set(status, task);
  status.replaceChildren(copyOf("working"));
  const onProgress = ({ loaded, total }) => {
    if (total < 5e6 || !wanted()) return;
    if (!status.querySelector("progress")) status.replaceChildren(copyOf("sending"));
    status.querySelector("progress").value = loaded / total;
  };
  try {
    let reply = await ask(url, body, onProgress);
    while (wanted() && reply.status === 202) {
      const next = reply.header("Location");
      await fill(status, reply);
      await pause(POLL_MS);
      reply = await ask(next).catch(() => reply); // the job outlasts a restart of the server
    }
    if (!wanted()) return;
    if (reply.status >= 400) await fill(status, reply);
    return reply;
  } catch {
    if (wanted()) status.replaceChildren(copyOf("offline"));
  }
}

export async function load(element, body) {
  const reply = await follow(element.dataset.load, body instanceof FormData ? body : undefined, element);
  if (reply?.status === 200) await fill(element, reply);
}

export const renewKey = (form) => keys.delete(form);

function statusOf(form) {
  if (form.dataset.status) return document.getElementById(form.dataset.status);
  const status = form.querySelector(":scope > .status") ?? form.appendChild(document.createElement("div"));
  status.className = "status";
  return status;
}

function save(reply) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(reply.body) });
  link.download = reply.header("Content-Disposition").split('"')[1];
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function send(form, submitter) {
  const body = new FormData(form, submitter);
  const status = statusOf(form);
  const size = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (size > form.dataset.limit) return status.replaceChildren(form.querySelector(".too-large").content.cloneNode(true));
  if (!keys.has(form)) keys.set(form, randomText("0123456789abcdef", 32));
  body.set("key", keys.get(form));
  const reply = await follow(form.action, body, status);
  if (!reply) return;
  if (reply.status >= 400) {
    if (reply.header("X-Code")) renewKey(form);
    return status.scrollIntoView({ block: "nearest" });
  }
  status.replaceChildren();
  if ("resume" in form.dataset) {
    csrf.content = reply.header("X-CSRF-Token");
    form.reset();
    const waiting = resume;
    resume = [];
    again.close();
    waiting.forEach((done) => done());
  } else if (reply.header("Location")) {
    location.assign(reply.header("Location"));
    await pause(5000); // so that the form stays busy while the next page comes
  } else if (reply.header("Content-Disposition")) {
    save(reply);
  } else {
    const target = document.getElementById(form.dataset.into);
    await fill(target, reply);
    target.querySelectorAll("[data-echo]").forEach((echo) => (echo.textContent = body.get(echo.dataset.echo)));
    target.querySelector("[data-focus]")?.focus();
    if ("reset" in form.dataset) form.reset();
    target.dispatchEvent(new Event("filled"));
  }
}

export function start() {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    event.preventDefault();
    if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
    form.ariaBusy = "true";
    await send(form, event.submitter).finally(() => (form.ariaBusy = null));
  });
  document.addEventListener("input", ({ target }) => target.form && renewKey(target.form));
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-post]");
    if (button) ask(button.dataset.post, new FormData());
  });
  again?.addEventListener("cancel", (event) => event.preventDefault());
  again?.addEventListener("close", () => resume.length && again.showModal());
  document.querySelectorAll("[data-load]").forEach(load);
  noteUse();
}
