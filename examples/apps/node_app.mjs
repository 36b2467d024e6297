// A support agent on Anthropic's SDK for Node: node node_app.mjs QUESTION
import Anthropic from "@anthropic-ai/sdk";

const stream = new Anthropic().messages.stream({
  model: "claude-sonnet-5-5",
  max_tokens: 2000,
  system: "You answer customers of a bicycle shop.",
  messages: [{ role: "user", content: process.argv[2] }],
});
console.log(await stream.finalText());
