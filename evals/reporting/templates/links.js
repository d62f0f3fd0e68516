// Links in the app's own HTML open without a reload, which would lose typed keys and fetch everything again.
(() => {
  if (window.bakeoffLinks) return;
  window.bakeoffLinks = true;

  // Streamlit can add several history entries for one click, and Back should undo the click.
  let acted = false;
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    if (acted) push(...entry);
    else history.replaceState(...entry);
    acted = false;
  };
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (acted = true), true);

  // A held key repeats, and on Review each repeat would label an answer that nobody has read.
  const typing = (event) => event.target.closest?.("input, textarea, [contenteditable]");
  addEventListener(
    "keydown",
    (event) => event.repeat && /^[a-z]$/i.test(event.key) && !typing(event) && event.stopImmediatePropagation(),
    true,
  );

  function follow(link) {
    const url = new URL(link.href);
    // A link within a page changes only what it names.
    if (url.pathname === location.pathname && !link.closest("nav")) {
      for (const [name, value] of new URLSearchParams(location.search)) {
        if (!url.searchParams.has(name)) url.searchParams.set(name, value);
      }
    }
    const leaving = url.pathname !== location.pathname;
    acted = url.href !== location.href;
    history.pushState({}, "", url);
    dispatchEvent(new PopStateEvent("popstate"));
    if (leaving) document.querySelector(".stMain")?.scrollTo(0, 0);
  }

  const linkOf = (event) =>
    event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey
      ? null
      : event.target.closest?.(".bk a[href]");

  // A live page may replace a link between the press and the release, and the browser then sends no click.
  let pressed = null;
  let followed = false;
  addEventListener("pointerdown", (event) => {
    pressed = { link: linkOf(event), x: event.clientX, y: event.clientY };
    followed = false;
  });
  addEventListener("pointerup", (event) => {
    const still = pressed?.link && Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) < 10;
    followed = Boolean(still && !pressed.link.isConnected);
    if (followed) follow(pressed.link);
    pressed = null;
  });
  addEventListener("click", (event) => {
    const link = linkOf(event);
    if (link) event.preventDefault();
    if (link && !followed) follow(link);
    followed = false;
  });
})();
