import { openCompose, refreshVerdicts } from "./compose.js";
import { ask, byId, reporting } from "./page.js";
import { openTeach } from "./teach.js";

const tabs = [...byId("pages").children];

function show(page) {
  for (const id of ["sign-in", "compose", "teach"]) byId(id).hidden = id !== page;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.page === page);
}

function signedOut() {
  sessionStorage.removeItem("token");
  if (!byId("who").hidden) {
    // Nothing that this role saw may stay in the document.
    byId("message").value = "";
    return location.reload();
  }
  show("sign-in");
  byId("token").focus();
}

async function signIn(token) {
  // A whole link may be pasted, and a header can carry only plain characters.
  sessionStorage.token = token.split("#token=").pop().replace(/\W/g, "");
  const session = await ask("GET", "session");
  byId("role").textContent = `Signed in as ${session.role}`;
  byId("who").hidden = false;
  byId("pages").hidden = session.role !== "administrator";
  show("compose");
  await openCompose(session);
}

const start = reporting(async () => {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.token;
  history.replaceState(null, "", location.pathname);
  await (token ? signIn(token) : signedOut());
});

for (const tab of tabs) {
  tab.onclick = reporting(() => {
    show(tab.dataset.page);
    return tab.dataset.page === "teach" ? openTeach() : refreshVerdicts();
  });
}
byId("sign-in").onsubmit = reporting(async (event) => {
  event.preventDefault();
  await signIn(byId("token").value);
  event.target.reset();
});
byId("sign-out").onclick = signedOut;
addEventListener("signed-out", signedOut);
addEventListener("hashchange", () => location.reload());
start();
