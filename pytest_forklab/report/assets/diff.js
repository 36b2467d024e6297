// What differs between two runs' prompts.

const MAX_DIFF_CELLS = 4e6;

/** For two lists, which items of each are outside a longest common subsequence. Null if they are too long to tell. */
function unshared(a, b) {
  let start = 0;
  let end = 0;
  while (start < a.length && a[start] === b[start]) start++;
  while (end < Math.min(a.length, b.length) - start && a.at(-1 - end) === b.at(-1 - end)) end++;
  const [n, m] = [a.length - start - end, b.length - start - end];
  if (n * m > MAX_DIFF_CELLS) return null;
  const longest = Array.from({ length: n + 1 }, () => new Uint16Array(m + 1));
  for (let i = n - 1; i >= 0; i--) {
    for (let j = m - 1; j >= 0; j--) {
      longest[i][j] =
        a[start + i] === b[start + j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const changed = [a.map(() => false), b.map(() => false)];
  for (let i = 0, j = 0; i < n || j < m;) {
    if (i < n && j < m && a[start + i] === b[start + j]) [i, j] = [i + 1, j + 1];
    else if (j === m || (i < n && longest[i + 1][j] >= longest[i][j + 1])) changed[0][start + i++] = true;
    else changed[1][start + j++] = true;
  }
  return changed;
}

/** Each text as stretches of {text, changed}: word by word, or line by line where that would take too long. */
function difference(...texts) {
  for (const pattern of [/\S+[^\S\n]*|\s+/g, /[^\n]+|\n/g, /.+/gs]) {
    const tokens = texts.map((source) => source.match(pattern) ?? []);
    const changed = unshared(...tokens);
    if (!changed) continue;
    return tokens.map((side, s) => {
      const stretches = [];
      side.forEach((token, i) => {
        if (stretches.at(-1)?.changed === changed[s][i]) stretches.at(-1).text += token;
        else stretches.push({ text: token, changed: changed[s][i] });
      });
      return stretches;
    });
  }
}

/** What the trial told the model, by the name of each part. Tool results and judges are not part of the prompt. */
function promptParts(run) {
  const parts = new Map();
  const seen = new Map();
  for (const { role, setup, messages } of run.study.conversations(run).filter((one) => !one.scorer && !one.earlier)) {
    seen.set(role, (seen.get(role) ?? 0) + 1);
    const owner = role || seen.get(role) > 1 ? `${role ?? "conversation"} ${seen.get(role)}: ` : "";
    const { system, tools, ...options } = setup;
    parts.set(`${owner}model and options`, JSON.stringify(options, null, 1));
    if (system) parts.set(`${owner}system prompt`, textOf(system));
    if (tools) parts.set(`${owner}tools`, JSON.stringify(tools, null, 1));
    const said = messages.flatMap(speeches).filter((speech) => speech.who === "user");
    said.forEach((speech, i) => parts.set(`${owner}user, turn ${i + 1}`, textOf(speech.content)));
  }
  return parts;
}

function promptDifference(runs) {
  const parts = runs.map(promptParts);
  if (parts.some((side) => !side.size))
    return notice("There is no prompt to compare: one of these runs has no transcript.");
  const names = distinct(parts.flatMap((side) => [...side.keys()]));
  const differing = names.filter((name) => parts[0].get(name) !== parts[1].get(name));
  const brief = (source) =>
    source.length <= 400
      ? source
      : [
          source.slice(0, 150).replace(/\S{0,20}$/u, ""),
          h("span.muted", "[ … ]"),
          source.slice(-150).replace(/^\S{0,20}/u, ""),
        ];
  const side = (stretches, s) =>
    h(
      ".panel",
      h("span.label", s ? "Second run" : "First run"),
      h(
        ".prose",
        stretches.map((one) => (one.changed ? h(s ? "ins" : "del", one.text) : brief(one.text))),
      ),
      !stretches.length && h("span.muted", "absent"),
    );
  const part = (name, i) =>
    fold(name, () => h(".columns", difference(...parts.map((one) => one.get(name) ?? "")).map(side)), i < 4);
  return h(
    "section.stack.difference",
    h("h3", "How the prompts differ"),
    h(
      "p.muted",
      differing.length
        ? [
            "Text that only the first run was sent is ",
            h("del", "struck out"),
            ", and text that only the second was sent is ",
            h("ins", "underlined"),
            ".",
          ]
        : "The two runs were sent the same prompts.",
    ),
    differing.map(part),
  );
}
