// A run's conversations, turn by turn. Every provider's calls come in the Messages API's shape.

const STOPS = {
  refusal: "refused",
  max_tokens: "cut off at max_tokens",
  model_context_window_exceeded: "cut off at the context limit",
};
// What the tool loop itself says to a reply that holds no answer.
const NUDGE = /^(Give your answer by calling the \S+ tool|Your reply was empty\. Please answer)\.$/;
const LONG_TEXT = 1200;

/** Text as it was typed, or `drawn` in its place. Of a long one only the start shows until it is asked for. */
function prose(source, longest = LONG_TEXT, drawn = h(".prose", source)) {
  if (source.length <= longest) return drawn;
  const element = h(".clipped", drawn);
  const whole = button(`Show all ${count(source.length, "character")}`, () => {
    const clipped = element.classList.toggle("clipped");
    whole.textContent = clipped ? `Show all ${count(source.length, "character")}` : "Show less";
  });
  return h(".long", element, whole);
}

/** A reply drawn as Markdown. Where that hides any of its marks, a button shows it as it was typed. */
function replyText(source) {
  const drawn = markdown(source);
  if (drawn.textContent.replace(/\s/g, "") === source.replace(/\s/g, "")) return prose(source);
  let typed = false;
  return live((redraw) => [
    typed ? h(".prose", source) : prose(source, LONG_TEXT, drawn),
    button("As typed", () => redraw((typed = !typed)), { "aria-pressed": typed, class: "as-typed" }),
  ]);
}

/** `uses` has the name of each tool use by its id. `fromModel` says that the block is part of a reply. */
function blockView(block, { study, uses, fromModel }) {
  if (block.type === "text") return block.text ? (fromModel ? replyText : prose)(block.text) : null;
  if (block.source?.type === "base64") return attachmentView(study, block);
  if (block.type === "thinking") return block.thinking ? fold("Thinking", () => prose(block.thinking)) : null;
  if (block.type === "redacted_thinking") return h("p.muted", "Thinking, redacted by the API");
  if (block.type === "tool_use") {
    const submits = block.name.startsWith("submit_");
    return h(
      ".tool-use",
      h("span.label", submits ? "Submits with " : "Calls ", h("code", block.name)),
      Object.keys(block.input ?? {}).length > 0 && tree(block.input),
    );
  }
  if (block.type !== "tool_result") return fold(`A block of type ${block.type}`, () => tree(block));
  const name = uses.get(block.tool_use_id) ?? "a tool";
  const heading = !block.is_error ? "Result of " : name.startsWith("submit_") ? "Sent back: " : "Error from ";
  return h(
    `.tool-result${block.is_error ? ".failed" : ""}`,
    h("span.label", heading, h("code", name)),
    blocks(block.content).map((inner) =>
      inner.type === "text" ? prose(inner.text, LONG_TEXT / 2) : blockView(inner, { study, uses }),
    ),
  );
}

/** A message by who speaks in it. One from the user may hold both results of tools and the next thing said. */
function speeches({ role, content, call }) {
  if (role !== "user") return [{ who: role === "assistant" ? "model" : role, content: blocks(content), call }];
  const who = (block) => (block.type === "tool_result" ? "tools" : NUDGE.test(block.text) ? "loop" : "user");
  return [...grouped(blocks(content), who)].map(([who, content]) => ({ who, content }));
}

function speechView({ who, content, call }, study, uses) {
  if (who === "system") return fold("System message", () => h(".prose", textOf(content)));
  const stop = STOPS[call?.reply.stop_reason];
  return h(
    ".message",
    { "data-from": who },
    who !== "tools" && h("span.label", who === "loop" ? "Sent back" : who, stop && [" ", tag(stop, "bad")]),
    content.map((block) => blockView(block, { study, uses, fromModel: who === "model" })),
  );
}

/** A conversation's messages, with the results of the last reply's tools, which only format 1 stores. */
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
    turns.at(-1).push(speechView(speech, run.study, uses));
  }
  return h(
    ".stack.conversation",
    system ? fold("System prompt", () => h(".prose", textOf(system))) : null,
    fold(tools?.length ? `Options and ${count(tools.length, "tool")}` : "Options", () =>
      h("pre.options", JSON.stringify({ ...options, tools }, null, 1)),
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
    blocks(conversation.calls.at(-1).reply.content).map((block) =>
      blockView(block, { study: run.study, uses: new Map(), fromModel: true }),
    ),
    fold("What the judge was shown", () => conversationView(run, conversation)),
  );
}
