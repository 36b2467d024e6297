// One run in full: its conversations turn by turn, and beside them its measures, judges and files.

const STOPS = {
  refusal: "refused",
  max_tokens: "cut off at max_tokens",
  model_context_window_exceeded: "cut off at the context limit",
};
// What the tool loop itself says to a reply that holds no answer.
const NUDGE = /^(Give your answer by calling the \S+ tool|Your reply was empty\. Please answer)\.$/;
const LONG_TEXT = 1200;

function prose(source, longest = LONG_TEXT) {
  if (source.length <= longest) return h(".prose", source);
  const element = h(".prose.clipped", source);
  const whole = button(`Show all ${count(source.length, "character")}`, () => {
    const clipped = element.classList.toggle("clipped");
    whole.textContent = clipped ? `Show all ${count(source.length, "character")}` : "Show less";
  });
  return h("div", element, whole);
}

function blockView(block, uses) {
  if (block.type === "text") return block.text ? prose(block.text) : null;
  if (block.type === "thinking") return block.thinking ? fold("Thinking", () => prose(block.thinking)) : null;
  if (block.type === "redacted_thinking") return h("p.muted", "Thinking, redacted by the API");
  if (block.type === "tool_use") {
    const submits = block.name.startsWith("submit_");
    return h(
      ".tool-use",
      h("span.label", submits ? "Submits with " : "Calls ", h("code", block.name)),
      Object.keys(block.input).length > 0 && tree(block.input),
    );
  }
  if (block.type !== "tool_result") return fold(`A block of type ${block.type}`, () => tree(block));
  const name = uses.get(block.tool_use_id) ?? "a tool";
  const heading = !block.is_error ? "Result of " : name.startsWith("submit_") ? "Sent back: " : "Error from ";
  return h(
    `.tool-result${block.is_error ? ".failed" : ""}`,
    h("span.label", heading, h("code", name)),
    blocks(block.content).map((inner) =>
      inner.type === "text" ? prose(inner.text, LONG_TEXT / 2) : blockView(inner, uses),
    ),
  );
}

/** A message by who speaks in it. One from the user may hold both results of tools and the next thing said. */
function speeches({ role, content, call }) {
  if (role !== "user") return [{ who: role === "assistant" ? "model" : role, content: blocks(content), call }];
  const who = (block) => (block.type === "tool_result" ? "tools" : NUDGE.test(block.text) ? "loop" : "user");
  return [...grouped(blocks(content), who)].map(([who, content]) => ({ who, content }));
}

function speechView({ who, content, call }, uses) {
  const stop = STOPS[call?.reply.stop_reason];
  return h(
    ".message",
    { "data-from": who },
    who !== "tools" && h("span.label", who === "loop" ? "Sent back" : who, stop && [" ", tag(stop, "bad")]),
    content.map((block) => blockView(block, uses)),
  );
}

/** A conversation's messages, with the results of the last reply's tools, which no later request holds. */
function messagesOf(run, { messages, calls }) {
  const results = run.study.lines(run, "tool").filter((line) => line.call === calls.at(-1).id);
  const last = { role: "user", content: results.map((line) => ({ ...line, type: "tool_result" })) };
  return results.length ? [...messages, last] : messages;
}

function conversationView(run, conversation) {
  const { system, tools, ...options } = conversation.setup;
  const messages = messagesOf(run, conversation);
  const used = messages.flatMap((message) => blocks(message.content)).filter((block) => block.type === "tool_use");
  const uses = new Map(used.map((block) => [block.id, block.name]));
  const turns = [];
  for (const speech of messages.flatMap(speeches)) {
    if (!turns.length || speech.who === "user") turns.push([]);
    turns.at(-1).push(speechView(speech, uses));
  }
  return h(
    ".stack.conversation",
    system ? fold("System prompt", () => h(".prose", textOf(system))) : null,
    fold(`Options and ${count(tools?.length ?? 0, "tool")}`, () =>
      h("pre", JSON.stringify({ ...options, tools }, null, 1)),
    ),
    turns.map((turn, i) => h(".stack.turn", turns.length > 1 && h("h4", `Turn ${i + 1}`), turn)),
  );
}

function conversationTitle({ study }, { role, scorer, calls }) {
  const model = study.fake_warning ? "fake" : calls[0].reply.model;
  return [h("b", scorer ?? role ?? "Conversation"), h("span.muted", ` ${model} · ${count(calls.length, "call")}`)];
}

/** A judge's last reply, which holds its reasons, with the rest folded away. */
function judgeView(run, conversation) {
  return h(
    ".panel.stack.judge",
    h("p", conversationTitle(run, conversation)),
    blocks(conversation.calls.at(-1).reply.content).map((block) => blockView(block, new Map())),
    fold("What the judge was shown", () => conversationView(run, conversation)),
  );
}

const APPROVALS = {
  pending: "◷ waiting for a person",
  yes: "✓ approved by a person",
  not_yet: "✕ a person said not yet",
};

const approvalTag = ({ decision }) => decision && tag(APPROVALS[decision.state], "person");

/** Who answered, when and why, and whether the file is still what the run saved. */
function approvalDetails({ decision }) {
  return (
    decision && [
      decision.at && h("p", `${decision.who}, ${time(decision.at)}`, decision.note ? `: ${decision.note}` : null),
      decision.edited &&
        notice("The file has been edited since the run saved it. This state is that of the edited text."),
    ]
  );
}

function fileView([name, file]) {
  return fold([h("code", name), " ", approvalTag(file)], () => [
    approvalDetails(file),
    file.text === null ? notice(`This file is not in the page: ${file.problem}.`) : h(".panel.prose", file.text),
  ]);
}

function runView(run) {
  const conversations = run.study.conversations(run);
  const [trial, judges, earlier] = ["trial", "judge", "earlier"].map((kind) =>
    conversations.filter((one) => kind === (one.earlier ? "earlier" : one.scorer ? "judge" : "trial")),
  );
  const errors = run.study.lines(run, "error");
  const files = Object.entries(run.files);
  const list = (some, open) =>
    some.map((one) => fold(conversationTitle(run, one), () => conversationView(run, one), open));
  return h(
    "article.run",
    { "data-run": run.label },
    h(
      "header.stack",
      h("h3", run.label, " ", outcomeTag(run.outcome)),
      h(
        "p.muted",
        run.study.name,
        run.outcome !== "missing" && ` · USD ${dollars(run.cost_usd)}`,
        run.judge_cost_usd ? `, and ${dollars(run.judge_cost_usd)} for judges` : null,
      ),
      run.detail ? notice(h("span.prose", run.detail)) : null,
    ),
    h(
      ".stack.transcript",
      h("h4", "Transcript"),
      run.study.calls
        ? trial.length
          ? list(trial, trial.length <= 3)
          : h("p.muted", "This run has no recorded call.")
        : notice("Transcripts are left out of this page."),
      errors.length > 0 &&
        fold(`${count(errors.length, "failed attempt")}, never counted as an answer`, () =>
          table(
            ["at", "type", "status", "message"],
            errors.map((line) => [time(line.at), line.type, text(line.status), line.message]),
          ),
        ),
      earlier.length > 0 &&
        fold(`${count(earlier.length, "earlier conversation")} that this run no longer uses`, () => list(earlier)),
    ),
    h(
      "aside.stack",
      judges.length > 0 && [h("h4", "Judges"), judges.map((one) => judgeView(run, one))],
      h("h4", "Measures"),
      h(".panel.measures", tree(run.measures)),
      files.length > 0 && [h("h4", "Saved files"), h(".stack.files", files.map(fileView))],
    ),
  );
}
