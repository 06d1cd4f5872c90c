// A click is lost if its target is redrawn or moved between the press and the release, so redrawing waits for that.

const LONGEST = 2000; // milliseconds, in case the release is never heard

let release = null; // a promise, while the button is down

/** Calls `action` now, or once the click that is under way has had its effect. */
export function afterClick(action) {
  if (release) release.then(action);
  else action();
}

export function watchMouse() {
  let finish = () => {};
  function press(event) {
    if (event.button || release || event.target.closest?.("select")) return;
    const own = (release = new Promise((resolve) => {
      finish = () => {
        if (release === own) release = null;
        setTimeout(resolve);
      };
    }));
    setTimeout(finish, LONGEST);
  }
  addEventListener("mousedown", press, true);
  for (const name of ["mouseup", "dragend"]) addEventListener(name, () => finish(), true);
}
