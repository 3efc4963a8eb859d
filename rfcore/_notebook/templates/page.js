// The switch's state is stored in the URL, because file:// pages share no storage.
const codeSwitch = document.querySelector(".code-switch");
const pageLinks = [...document.links].filter((link) => /^[\w-]+\.html/.test(link.getAttribute("href")));

function updateUrls() {
  const search = codeSwitch.code.value === "main" ? "" : `?code=${codeSwitch.code.value}`;
  for (const link of pageLinks) link.search = search;
  history.replaceState(null, "", location.pathname + search + location.hash);
}

codeSwitch.code.value = new URLSearchParams(location.search).get("code") ?? "main";
codeSwitch.addEventListener("change", updateUrls);
updateUrls();

// Expand the collapsed table that contains the link's target.
const target = location.hash && document.getElementById(location.hash.slice(1));
if (target && target.closest("details")) {
  target.closest("details").open = true;
  target.scrollIntoView();
}
