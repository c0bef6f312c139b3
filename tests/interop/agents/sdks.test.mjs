// Holds each dialect of the scripted model against its vendor's own SDK. `scenario exec --model` runs it.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

const require = createRequire(`${process.env.SDKS}/`);
const { AUTHSTAGE_MODEL_URL: origin, AUTHSTAGE_PROMPT: prompt } = process.env;
const openai = new (require("openai").OpenAI)({ baseURL: `${origin}/v1`, apiKey: "unused" });
const anthropic = new (require("@anthropic-ai/sdk").Anthropic)({ baseURL: origin, apiKey: "unused" });
const google = new (require("@google/genai").GoogleGenAI)({ apiKey: "unused", httpOptions: { baseUrl: origin } });

const [model, name, result] = ["scripted", "stage_echo", "hello receipt-1"];
const parameters = { type: "object", properties: { text: { type: "string" } } };
const asked = [name, { text: "hello" }];

for (const isStreamed of [false, true]) {
  const how = isStreamed ? "streamed" : "whole";

  test(`chat completions, ${how}`, async () => {
    const messages = [{ role: "user", content: prompt }];
    const request = { model, messages, tools: [{ type: "function", function: { name, parameters } }] };
    const { completions } = openai.chat;
    const ask = async () => (await (isStreamed ? completions.stream(request).finalChatCompletion() : completions.create(request))).choices[0].message;
    const message = await ask();
    const [call] = message.tool_calls;
    assert.deepEqual([call.function.name, JSON.parse(call.function.arguments)], asked);
    messages.push(message, { role: "tool", tool_call_id: call.id, content: result });
    assert.equal((await ask()).content, result);
  });

  test(`responses, ${how}`, async () => {
    const input = [{ role: "user", content: prompt }];
    const request = { model, input, tools: [{ type: "function", name, parameters }] };
    const ask = () => (isStreamed ? openai.responses.stream(request).finalResponse() : openai.responses.create(request));
    const [call] = (await ask()).output;
    assert.deepEqual([call.name, JSON.parse(call.arguments)], asked);
    input.push(call, { type: "function_call_output", call_id: call.call_id, output: result });
    assert.equal((await ask()).output[0].content[0].text, result);
  });

  test(`messages, ${how}`, async () => {
    const messages = [{ role: "user", content: prompt }];
    const request = { model, messages, max_tokens: 100, tools: [{ name, input_schema: parameters }] };
    const ask = () => (isStreamed ? anthropic.messages.stream(request).finalMessage() : anthropic.messages.create(request));
    const { content, stop_reason } = await ask();
    assert.deepEqual([content[0].name, content[0].input, stop_reason], [...asked, "tool_use"]);
    messages.push({ role: "assistant", content }, { role: "user", content: [{ type: "tool_result", tool_use_id: content[0].id, content: result }] });
    assert.equal((await ask()).content[0].text, result);
  });

  test(`generateContent, ${how}`, async () => {
    const chat = google.chats.create({ model, config: { tools: [{ functionDeclarations: [{ name, parametersJsonSchema: parameters }] }] } });
    const ask = async (message) => (isStreamed ? (await Array.fromAsync(await chat.sendMessageStream({ message })))[0] : chat.sendMessage({ message }));
    const [call] = (await ask(prompt)).functionCalls;
    assert.deepEqual([call.name, call.args], asked);
    assert.equal((await ask({ functionResponse: { name, response: { output: result } } })).text, result);
  });
}

test("each SDK lists the one model, and two count tokens", async () => {
  const ids = async (list) => (await Array.fromAsync(await list)).map((it) => it.id ?? it.name.replace("models/", ""));
  for (const client of [openai, anthropic, google]) assert.deepEqual(await ids(client.models.list()), [model]);
  assert.equal((await anthropic.messages.countTokens({ model, messages: [] })).input_tokens, 1);
  assert.equal((await google.models.countTokens({ model, contents: prompt })).totalTokens, 1);
});
