// Runs before a page's own scripts. `settled()` says whether Streamlit has answered all that was asked of it.
// The page shows nothing between a click and the start of the script, so this listens to its socket.
(() => {
  // Field numbers in Streamlit's BackMsg, ClientState and ForwardMsg.
  const RERUN_SCRIPT = 11, IS_AUTO_RERUN = 6, NEW_SESSION = 4, SCRIPT_FINISHED = 6;
  const FINISHED_EARLY_FOR_RERUN = 2;
  // Widgets hold a change back for up to this long before they send it.
  const LONGEST_DEBOUNCE_MS = 200;

  // The top level of a protocol buffer whose fields are all integers or have a length.
  function fields(bytes) {
    const found = {};
    let at = 0;
    const integer = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        value += (bytes[at] & 127) * scale;
        if (!(bytes[at++] & 128)) return value;
      }
    };
    while (at < bytes.length) {
      const tag = integer();
      const value = integer();
      found[tag >> 3] = tag % 8 === 2 ? bytes.subarray(at, (at += value)) : value;
    }
    return found;
  }

  // The run that the person last asked for, and whether the page is refreshing itself.
  let run = "asked";
  let refreshing = false;
  window.WebSocket = class extends WebSocket {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", ({ data }) => {
        const message = fields(new Uint8Array(data));
        const finished = SCRIPT_FINISHED in message && message[SCRIPT_FINISHED] !== FINISHED_EARLY_FOR_RERUN;
        if (run === "asked" && NEW_SESSION in message) run = "started";
        if (run === "started" && finished) run = "finished";
        if (finished) refreshing = false;
      });
    }

    send(bytes) {
      const rerun = fields(bytes)[RERUN_SCRIPT];
      if (rerun && fields(rerun)[IS_AUTO_RERUN]) refreshing = true;
      else if (rerun) run = "asked";
      super.send(bytes);
    }
  };

  const timers = new Set();
  const { setTimeout: start, clearTimeout: stop } = window;
  window.setTimeout = (action, delay = 0, ...values) => {
    if (delay > LONGEST_DEBOUNCE_MS || typeof action !== "function") return start(action, delay, ...values);
    const timer = start(() => {
      timers.delete(timer);
      action(...values);
    }, delay);
    timers.add(timer);
    return timer;
  };
  window.clearTimeout = (timer) => {
    timers.delete(timer);
    stop(timer);
  };

  const quiet = () => !timers.size && !!document.querySelector("[data-test-script-state=notRunning]");
  // Each kind of widget fetches its code at first use, and is drawn empty before it gets its value.
  const loaded = () => !document.querySelector("[data-testid=stSkeleton]");
  // On a slow machine, a page that refreshes itself is never quiet.
  const idle = () => run === "finished" && loaded() && (refreshing || quiet());
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => start(resolve)));
  window.settled = async () => {
    // The join page and a saved report are not Streamlit's.
    if (!document.getElementById("root")) return true;
    if (!idle()) return false;
    // React acts on a change only after it has drawn it.
    await painted();
    const due = [...timers];
    do await painted();
    while (due.some((timer) => timers.has(timer)));
    return idle();
  };

  // With no graphics card, every frame of a spinner is drawn by the cores that the app needs.
  const still = new CSSStyleSheet();
  still.replaceSync("*, ::before, ::after { animation: none !important; transition: none !important }");
  document.adoptedStyleSheets.push(still);
})();
