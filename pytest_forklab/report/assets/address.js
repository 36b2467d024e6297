// What is open and what is filtered is kept in the address, after its #, so that it can be reloaded and sent.

const addressWatchers = [];
const address = () => new URLSearchParams(location.hash.slice(1));

/** Sets keys of the address, and removes those given as null. With `push`, Back undoes it. */
function setAddress(changes, push = false) {
  const keys = address();
  for (const [key, value] of Object.entries(changes)) value === null ? keys.delete(key) : keys.set(key, value);
  const url = Object.assign(new URL(location.href), { hash: keys });
  if (push) history.pushState({ pushed: true }, "", url);
  else history.replaceState(history.state, "", url);
  addressWatchers.forEach((watcher) => watcher());
}

/** The part of the address whose keys match `pattern`, as text. */
const addressPart = (pattern) => String(new URLSearchParams([...address()].filter(([key]) => pattern.test(key))));

/** Calls `action` whenever a key that matches `pattern` changes. */
function watchAddress(pattern, action) {
  let last = addressPart(pattern);
  addressWatchers.push(() => last !== (last = addressPart(pattern)) && action());
}

/** An element that `draw` fills, and fills again whenever a key that matches `pattern` changes. */
function addressed(pattern, draw) {
  let redraw;
  const element = live((again) => ((redraw = again), draw()));
  watchAddress(pattern, redraw);
  return element;
}

/** One of `options`, chosen by a key of the address: its `value`, and a `menu` that sets it and clears `resets`. */
function choice(key, options, fallback, { id = String, resets = [] } = {}) {
  const wanted = address().get(key);
  const index = options.findIndex((option) => option !== fallback && id(option) === wanted);
  const value = index < 0 ? fallback : options[index];
  const cleared = Object.fromEntries(resets.map((other) => [other, null]));
  const choose = (option) => setAddress({ ...cleared, [key]: option === fallback ? null : id(option) });
  return { value, menu: (label, name) => options.length > 1 && menu(label, options, value, choose, name, key) };
}

let runsByAddress;

/** The runs by their name in an address, which is their label where that tells them apart. Sets each `address`. */
function addressedRuns() {
  if (runsByAddress) return runsByAddress;
  runsByAddress = new Map();
  for (const run of studies.flatMap((study) => study.runs)) {
    const name = `${run.study === chosen[0] ? "" : `${run.study.label}/`}${run.label}`.toWellFormed();
    run.address = runsByAddress.has(name) ? `${name}~${runsByAddress.size}` : name;
    runsByAddress.set(run.address, run);
  }
  return runsByAddress;
}

addEventListener("popstate", () => addressWatchers.forEach((watcher) => watcher()));
