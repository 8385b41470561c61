import { openCompose, refreshVerdicts } from "./compose.js";
import { keptDraft } from "./draft.js";
import { ask, attempt, byId } from "./page.js";
import { openTeach } from "./teach.js";

const tabs = [...byId("pages").children];

function show(page) {
  for (const id of ["sign-in", "compose", "teach"]) byId(id).hidden = id !== page;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.page === page);
}

// Nothing that this role saw may stay in the document. An old token is refused, with the reason.
function startAfresh() {
  byId("message").value = "";
  location.reload();
}

function askForToken() {
  const { role, text, receipt } = keptDraft();
  byId("kept").hidden = !text || Boolean(receipt);
  byId("kept-role").textContent = role;
  show("sign-in");
  byId("token").focus();
}

async function signIn(token) {
  // A whole link may be pasted, and a header can carry only plain characters.
  sessionStorage.token = token.split("#token=").pop().replace(/\W/g, "");
  const session = await ask("GET", "session").catch((error) => {
    askForToken();
    throw error;
  });
  // The form may have been sent twice.
  if (!byId("who").hidden) return;
  byId("sign-in").reset();
  byId("role").textContent = `Signed in as ${session.role}`;
  byId("who").hidden = false;
  byId("pages").hidden = session.role !== "administrator";
  show("compose");
  openCompose(session);
}

for (const tab of tabs) {
  tab.onclick = () => {
    show(tab.dataset.page);
    (tab.dataset.page === "teach" ? openTeach : refreshVerdicts)();
  };
}
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  attempt(byId("token"), () => signIn(byId("token").value));
};
byId("sign-out").onclick = () => {
  sessionStorage.clear();
  startAfresh();
};
addEventListener("expired", startAfresh);
addEventListener("hashchange", () => location.reload());

const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.token;
history.replaceState(null, "", location.pathname);
if (token) attempt(byId("token"), () => signIn(token));
else askForToken();
