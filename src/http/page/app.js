// Refreshes the page once a second while somebody can see it, and answers its controls.

import * as api from "./api.js";
import { find, input, write } from "./dom.js";
import * as format from "./format.js";
import * as show from "./show.js";

let paused = false;
let lookedUp = "";
let timer = 0;
/** Counts refreshes, so that a slow one cannot overwrite a newer. */
let latest = 0;

/**
 * The answer, or the service's reason for giving none.
 * @template T
 * @param {Promise<T>} answer
 * @returns {Promise<T | string>}
 */
async function orReason(answer) {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof api.Refusal) return format.sentence(error.message);
    throw error;
  }
}

/** @type {(signedIn: boolean) => void} */
function admit(signedIn) {
  find("#sign-in").hidden = signedIn;
  find("#live").hidden = !signedIn;
  find("#pause").hidden = !signedIn;
}

function askForToken() {
  admit(false);
  show.health("warning", "A token is needed.");
  write("#token-error", api.token.get() ? "That token is wrong." : "");
  input("#token").select();
  input("#token").focus();
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    const status = await api.status();
    if (turn !== latest) return;
    admit(true);
    show.status(status);
    const state = input("[name=state]:checked").value;
    const [top, alerts, rates, found] = await Promise.all([
      orReason(api.top(input("#windows :checked").value, state)),
      orReason(api.alerts()),
      api.throughput(),
      lookedUp && orReason(api.subscriber(lookedUp)),
    ]);
    if (turn !== latest) return;
    show.top(top, state, alerts);
    show.alerts(alerts);
    show.throughput(rates.per_second, status.time);
    show.lookup(found);
    find("#live").classList.remove("stale");
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof api.Refusal && error.status === 401) return askForToken();
    const unreachable = "The service does not answer. These figures are old; trying again.";
    show.health("error", error instanceof api.Refusal ? format.sentence(error.message) : unreachable);
    find("#live").classList.add("stale");
  }
  if (!paused && !document.hidden) timer = setTimeout(refresh, 1000);
}

find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  api.token.set(input("#token").value.trim());
  refresh();
});

find("#lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookedUp = input("#subscriber").value.trim();
  refresh();
});

find("#live").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches(".who"))) return;
  lookedUp = target.textContent ?? "";
  input("#subscriber").value = lookedUp;
  refresh().then(() => find("#lookup-table").scrollIntoView({ block: "nearest" }));
});

find("#pause").addEventListener("click", () => {
  paused = !paused;
  write("#pause", paused ? "Resume" : "Pause");
  refresh();
});

find("#picker").addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => paused || document.hidden || refresh());
refresh();
