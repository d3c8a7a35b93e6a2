// What every page has: its forms, and its keys.

import { start } from "./forms.js";

const PAUSE_MS = 600; // so that a second press, meant for the last case, cannot settle this one

function press(event) {
  const typing = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox], [type=range])");
  if (event.key === "Enter" && "noEnter" in event.target.dataset) event.preventDefault();
  if (typing && (event.key === "Escape" || event.defaultPrevented)) event.target.blur();
  const altered = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
  if (typing || altered || localStorage.keys === "off" || document.querySelector("dialog[open]")) return;
  // On a keyboard of another script, the key's place counts.
  const key = /^[a-z0-9]$/i.test(event.key) ? event.key : (/^(?:Key|Digit)(.)$/.exec(event.code)?.[1] ?? "");
  const controls = [...document.querySelectorAll(`[data-key="${key.toLowerCase()}"]`)];
  const usable = controls.filter((control) => control.offsetParent && !control.disabled);
  if (usable.length) event.preventDefault();
  usable.forEach((control) => control.click());
}

start();
document.addEventListener("keydown", press);
setTimeout(() => document.querySelectorAll("[data-pause]").forEach((button) => (button.disabled = false)), PAUSE_MS);

const useKeys = document.getElementById("use-keys");
if (useKeys) {
  useKeys.checked = localStorage.keys !== "off";
  useKeys.onchange = () => (localStorage.keys = useKeys.checked ? "on" : "off");
}

const invitation = document.querySelector("[data-from-address]");
if (invitation) invitation.value = location.hash.slice(1);

// A page that the browser kept in memory may be from before a sign-out or an erasure.
addEventListener("pageshow", (event) => event.persisted && location.reload());
