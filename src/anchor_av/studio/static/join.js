// Trades the token of a personal link for a cookie, and takes it out of the address bar.

import { api } from "./api.js";

async function join() {
  const token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  try {
    await api("join", { body: { token } });
    location.replace("/");
  } catch (error) {
    document.getElementById("status")?.replaceChildren(/** @type {Error} */ (error).message);
  }
}

// Another link pasted into this tab does not load the page again.
addEventListener("hashchange", join);
join();
