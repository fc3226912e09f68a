// Drives a host with the stock JavaScript client, over the binding that the first argument names.
import assert from "node:assert/strict";
import { SendMessageRequest, TaskState, ListTasksRequest } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { ContentTypeNotSupportedError, TaskNotFoundError } from "@a2a-js/sdk/errors";

const binding = process.argv[2];
const extension = "urn:agenthost:turn:v1";
const transport = binding === "JSONRPC" ? new JsonRpcTransportFactory() : new RestTransportFactory();
const client = await new ClientFactory({ transports: [transport] }).createFromUrl(process.env.HOST_URL);
const as = (token, headers = {}) => ({ serviceParameters: { Authorization: `Bearer ${token}`, ...headers } });
const options = as(process.env.HOST_TOKEN);

let count = 0;
const request = (text, more = {}, configuration = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: `${binding} #${count++}`, role: "ROLE_USER", parts: [{ text }], ...more },
    configuration,
  });
const textOf = (artifact) => artifact.parts.map((part) => part.content.value).join("");

async function read(stream, enough = () => false) {
  const seen = { text: "", chunks: 0, tools: [] };
  for await (const { payload } of stream) {
    seen.note = payload.value.metadata[extension];
    seen.taskId = payload.value.taskId ?? payload.value.id;
    if (payload.$case === "artifactUpdate") {
      seen.text = (payload.value.append ? seen.text : "") + textOf(payload.value.artifact);
      seen.chunks++;
    } else {
      seen.state = payload.value.status.state;
    }
    if (seen.note.tool) seen.tools.push(seen.note.tool.phase);
    if (enough(seen)) break;
  }
  return seen;
}

const done = await client.sendMessage(request("say hello"), options);
assert.equal(done.status.state, TaskState.TASK_STATE_COMPLETED);
assert.equal(textOf(done.artifacts[0]), "hello");
assert.equal(textOf((await client.getTask({ id: done.id }, options)).artifacts[0]), "hello");
const listed = await client.listTasks(ListTasksRequest.fromJSON({}), options);
assert.equal(listed.tasks[0].id, done.id);

const asking = await read(client.sendMessageStream(request("run echo from-js"), options));
assert.equal(asking.state, TaskState.TASK_STATE_INPUT_REQUIRED);
assert.equal(asking.note.approval.subject, "echo from-js");
const approved = await read(client.sendMessageStream(request(`approve ${asking.note.approval.id}`, { taskId: asking.taskId }), options));
assert.equal(approved.state, TaskState.TASK_STATE_COMPLETED);
assert.deepEqual(approved.tools, ["started", "succeeded"]);
assert.match(approved.text, /from-js/);
assert.deepEqual(approved.note.usage, { inputTokens: 200, outputTokens: 20 });

const stalled = await read(client.sendMessageStream(request("stall"), options), (seen) => seen.text !== "");
assert.equal((await client.cancelTask({ id: stalled.taskId }, options)).status.state, TaskState.TASK_STATE_CANCELED);
const late = as(process.env.HOST_TOKEN, { "Last-Event-ID": stalled.note.eventId });
assert.equal((await read(client.resubscribeTask({ id: stalled.taskId }, late))).state, TaskState.TASK_STATE_CANCELED);

// The client takes no event over 4 MiB.
assert.equal((await read(client.sendMessageStream(request("long"), options))).text.length, Number(process.env.LONG_ANSWER));

await assert.rejects(client.getTask({ id: "no such task" }, options), TaskNotFoundError);
await assert.rejects(read(client.resubscribeTask({ id: "no such task" }, options)), TaskNotFoundError);
await assert.rejects(client.sendMessage(request("", { parts: [{ raw: "aGk=" }] }), options), ContentTypeNotSupportedError);
await assert.rejects(client.sendMessage(request("say other", { messageId: `${binding} #0` }), options), /runtime_a2a_message_conflict/);
await assert.rejects(client.getTask({ id: done.id }, as("wrong")), /401/);
