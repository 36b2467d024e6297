// The embedded records, read back: every planned run, and its calls as conversations.

const runKey = (cell, repeat) =>
  JSON.stringify([
    Object.keys(cell)
      .sort()
      .filter((name) => cell[name] !== null)
      .map((name) => [name, cell[name]]),
    repeat,
  ]);
const blocks = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const textOf = (content) =>
  blocks(content)
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");

/** A measure of a run, or one of those that every finished run has. */
const measureOf = (run, name) =>
  run.measures[name] ??
  (["cost_usd", "seconds", "tokens"].includes(name) && isFinished(run) ? run[name] : null) ??
  null;
const isFinished = (run) => !["missing", "error", "not_needed"].includes(run.outcome);

/** For each measure of `runs` that is short enough to show on a button, whether all its values are numbers or bools. */
function shortMeasures(runs) {
  const found = new Map();
  for (const { measures } of runs) {
    for (const name in measures) {
      const value = measures[name];
      if (typeof value === "string" ? value.length <= 40 : typeof value !== "object")
        found.set(name, (found.get(name) ?? true) && typeof value !== "string");
    }
  }
  for (const name of ["cost_usd", "seconds", "tokens"]) if (runs.some((run) => run[name])) found.set(name, true);
  return found;
}

class Study {
  #calls;
  #lines;
  #setups;

  /** `readCalls` gives the lines of calls.jsonl, or null if they are left out. */
  constructor(data, readCalls) {
    Object.assign(this, data);
    Object.defineProperty(this, "calls", { get: () => (this.#calls ??= readCalls()) });
    this.figures = this.facts.figures ?? {};
    this.name = `${this.plan.experiment} / ${this.plan.study}`;
    this.design = this.facts.design;
    for (const run of this.runs) run.study = this;
  }

  /** The planned runs with these levels. */
  where(levels) {
    return this.runs.filter((run) =>
      Object.entries(levels).every(([name, level]) => (run.cell[name] ?? null) === level),
    );
  }

  /** The lines of calls.jsonl that belong to a run. */
  lines(run, kind) {
    this.#lines ??= grouped(this.calls ?? [], (line) => (line.cell ? runKey(line.cell, line.repeat) : line.kind));
    return (this.#lines.get(run ? runKey(run.cell, run.repeat) : kind) ?? []).filter((line) => line.kind === kind);
  }

  /** All of a call's request but its messages. */
  setup(call) {
    this.#setups ??= new Map(this.lines(null, "setup").map((line) => [line.id, line.request]));
    return this.#setups.get(call.setup) ?? {};
  }

  /** The terms of the study's claims: each a statistic of a measure over some of the runs. */
  get claimedTerms() {
    return this.verdicts.map((verdict) => verdict.estimate?.spec?.terms ?? []);
  }

  /** A run's calls, joined where one continues another. `earlier` marks those that the run no longer uses. */
  conversations(run) {
    const order = new Map(run.call_ids.map((id, index) => [id, index]));
    const calls = new Map();
    const open = new Map();
    const found = [];
    for (const line of this.lines(run, "call")) {
      const before = calls.get(line.after);
      const earlier = isFinished(run) && !order.has(line.id);
      const call = { ...line, before, length: line.kept + line.messages.length + 1 };
      calls.set(line.id, call);
      let conversation = open.get(line.after);
      const same =
        conversation?.earlier === earlier && ["setup", "role", "scorer"].every((key) => before[key] === line[key]);
      let said = same && saidAfter(before, line);
      if (said) open.delete(line.after);
      else {
        said = line.messages;
        const { role, scorer } = line;
        conversation = {
          role,
          scorer,
          earlier,
          setup: this.setup(line),
          calls: [],
          messages: historyOf(before, line.kept),
        };
        found.push(conversation);
      }
      conversation.calls.push(call);
      conversation.messages.push(...said, replyOf(call));
      open.set(line.id, conversation);
    }
    const place = (conversation) => order.get(conversation.calls[0].id) ?? order.size;
    return found.sort((a, b) => place(a) - place(b));
  }
}

const replyOf = (call) => ({ role: "assistant", content: call.reply.content, call });

/** What a call adds to the history of the one before it, or null if it takes another way. */
function saidAfter(before, { kept, messages }) {
  if (kept === before.length) return messages;
  // A client may hand a reply back in another spelling, or without its empty blocks.
  const gist = (content) =>
    JSON.stringify([textOf(content).trim(), blocks(content).flatMap((block) => block.id ?? [])]);
  if (kept !== before.length - 1 || !messages.length) return null;
  if (messages[0].role === "assistant")
    return gist(messages[0].content) === gist(before.reply.content) ? messages.slice(1) : null;
  return gist(before.reply.content) === gist([]) ? messages : null;
}

/** The first `length` messages of a call's history. */
function historyOf(call, length) {
  const parts = [];
  for (; call && length > 0; call = call.before) {
    parts.unshift([...call.messages, replyOf(call)].slice(0, Math.max(0, length - call.kept)));
    length = Math.min(length, call.kept);
  }
  return parts.flat();
}

/** The calls are most of the data, and the first screen needs none. So each study's are parsed when first asked for. */
function readStudies(json) {
  const parts = json.split("\n[");
  const lists = parts.slice(1).map((part) => part.slice(0, part.indexOf("\n]")));
  const rest = parts.map((part, i) => (i ? `${i - 1}${part.slice(lists[i - 1].length + 2)}` : part));
  return JSON.parse(rest.join("")).studies.map(
    (data) => new Study(data, () => (data.calls === null ? null : JSON.parse(`[${lists[data.calls]}]`))),
  );
}

const studies = readStudies(document.getElementById("forklab-data").textContent);
/** The studies that the page is about. The others are there for a view, or as a baseline. */
const chosen = studies.filter((study) => !study.sibling);
/** The studies whose cases are set side by side, the earlier one first. */
const compared = chosen.length > 1 ? chosen : [studies[chosen[0].baseline], chosen[0]].filter(Boolean);
