// Light or dark: as the system is, until the user chooses.

const system = matchMedia("(prefers-color-scheme: dark)");
let chosen = stored((storage) => storage.getItem("theme"));

/** A browser may refuse storage to a page that is a file. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function apply() {
  document.documentElement.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
  for (const element of document.querySelectorAll(".chart")) element.dispatchEvent(new Event("theme"));
}

export function switchTheme() {
  chosen = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  stored((storage) => storage.setItem("theme", chosen));
  apply();
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

system.addEventListener("change", apply);
apply();
