// One person's captures. They live here, in memory, until the next person comes.

import { startCamera } from "./camera.js";
import { abandon, copyOf, load, randomText, renewKey } from "./forms.js";

const ID_LETTERS = "ACDFHJKLMNPRTUVWXY3479"; // none is mistaken for another, or for a number's exponent
const [panel, list, answer, submit, files, next] = ["capturing", "captures", "answer", "submit-captures", "files", "next-person"].map((id) => document.getElementById(id));
const [position, dpi] = ["position", "dpi"].map((name) => panel.querySelector(`[name=${name}]`));
const blank = [...answer.childNodes];
const captures = new Map(); // by list item: the input's name, and the file
const typed = new Map(); // an enrollment's details outlast one more capture

const modality = () => panel.querySelector("[name=modality]:checked").value;
const stateOf = (item) => item.querySelector("[data-state]")?.dataset.state ?? (item.ariaBusy ? "checking" : "refused");
const usable = () => [...captures].filter(([item]) => ["good", "doubted"].includes(stateOf(item)));

// An answer holds only for the captures that it was given for.
function changed() {
  abandon(answer);
  renewKey(submit);
  submit.ariaBusy = null;
  answer.replaceChildren(...blank);
  submit.querySelector("button").disabled = !usable().length || [...captures.keys()].some((item) => item.ariaBusy);
  if (next) next.hidden = !captures.size;
}

function remove(item) {
  captures.delete(item);
  item.remove();
}

function clear() {
  [...captures.keys()].forEach(remove);
  typed.clear();
  position.value = "";
  changed();
}

async function check(item) {
  const { name, file } = captures.get(item);
  const body = new FormData();
  body.append(name, file, "capture");
  body.set("dpi", dpi.value);
  item.ariaBusy = "true";
  changed();
  item.firstElementChild.dataset.load = panel.dataset.check;
  await load(item.firstElementChild, body);
  item.ariaBusy = null;
  if (item.isConnected) changed();
}

// A new capture takes the place of the faulty ones of its kind.
async function add(given) {
  const name = modality() === "finger" && position.value ? `finger:${position.value}` : modality();
  // A scanner may save the next print under the same name, so each file is read now.
  const copies = await Promise.all([...given].map(async (file) => new Blob([await file.arrayBuffer().catch(() => "")])));
  if (answer.querySelector("[data-served]")) clear();
  for (const [item, one] of captures) {
    if (one.name === name && ["refused", "doubted"].includes(stateOf(item))) remove(item);
  }
  position.value = ""; // or the next finger would get this one's label
  for (const file of copies) {
    const item = copyOf("capture").firstElementChild;
    item.querySelector("button").onclick = () => {
      answer.querySelector("[data-served]") ? clear() : (remove(item), changed());
      document.getElementById("choose").focus();
    };
    captures.set(item, { name, file });
    list.append(item);
    check(item);
  }
}

document.addEventListener("formdata", ({ target, formData }) => {
  if (!("captures" in target.dataset)) return;
  usable().forEach(([, { name, file }]) => formData.append(name, file, "capture"));
  formData.set("dpi", dpi.value);
}, true);

answer.addEventListener("filled", () => {
  submit.querySelector("button").disabled = true;
  answer.querySelectorAll("input:not([type=hidden])").forEach((input) => (input.value = typed.get(input.name) ?? ""));
  answer.scrollIntoView({ block: "nearest" });
});
answer.addEventListener("input", ({ target }) => typed.set(target.name, target.value));
answer.addEventListener("click", ({ target }) => {
  if (target.matches("[data-clear]")) next.click();
  if (!target.matches("[data-make-id]")) return;
  const input = target.form.elements.subject;
  input.value = `${randomText(ID_LETTERS, 4)}-${randomText(ID_LETTERS, 4)}`;
  input.dispatchEvent(new Event("input", { bubbles: true }));
});
next?.addEventListener("click", () => {
  clear();
  panel.querySelector("[name=modality]:checked").focus();
});

document.getElementById("choose").onclick = () => files.click();
files.onchange = () => add(files.files).then(() => (files.value = ""));
document.addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && add(clipboardData.files));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) add(event.dataTransfer.files);
});

// The browser remembers how this counter is equipped, and nothing about anyone.
dpi.value = localStorage.dpi ?? "";
dpi.onchange = () => {
  localStorage.dpi = dpi.value;
  if (!answer.querySelector("[data-served]")) [...captures.keys()].forEach(check);
};
panel.querySelectorAll("[name=modality]").forEach((radio) => {
  radio.checked ||= radio.value === localStorage.modality;
  radio.onchange = () => (localStorage.modality = radio.value);
});
startCamera((picture) => picture && add([picture]));
