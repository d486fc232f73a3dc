import { z } from 'zod';
import { cursor, defineOperation, jsonObject, waitSeconds } from './operation.ts';

/** The tools that the gateway always has, each mapped to the operation that implements it. */
export const GATEWAY_TOOLS = { get_result: 'get_gateway_result', get_fields: 'get_gateway_fields' } as const;

const offered = {
  connection: z.string().optional().describe("A connection's id or name."),
  workflow: z.string().optional().describe("In place of a connection: a published workflow's id, key or name."),
};
const tool = z.string().describe("The tool's name.");
const toolCall = z.strictObject({ tool, arguments: jsonObject.optional().describe("The tool's arguments.") });
const forAdmins = { scope: 'admin', forPeople: true } as const;

export const gatewayOperations = [
  defineOperation({
    name: 'get_gateway',
    title: 'Show what the gateway offers',
    description: "Show the gateway's URL, the connections and workflows that it offers, and the tools that they make.",
    input: z.strictObject({}),
    result: 'Gateway',
    ...forAdmins,
    class: 'read',
  }),
  defineOperation({
    name: 'offer_in_gateway',
    title: 'Offer tools in the gateway',
    description:
      "Offer a connection's actions, or a published workflow, as tools of the gateway. It replaces an earlier offer of the same connection. The connection's ask policy still decides which calls wait for a person.",
    input: z.strictObject({
      ...offered,
      actions: z.array(z.string()).min(1).optional().describe('The actions to offer. Default: all that it has now.'),
    }),
    result: 'Gateway',
    ...forAdmins,
    class: 'write',
  }),
  defineOperation({
    name: 'withdraw_from_gateway',
    title: 'Withdraw tools from the gateway',
    description: 'Stop offering a connection or a workflow. Calls that are under way or wait for a person go on.',
    input: z.strictObject(offered),
    result: 'Gateway',
    ...forAdmins,
    class: 'write',
  }),
  defineOperation({
    name: 'list_gateway_tools',
    title: "List the gateway's tools",
    description:
      'List the tools that the gateway offers you, with their schemas. To build a workflow use list instead.',
    input: z.strictObject({ cursor }),
    result: 'GatewayToolPage',
    scope: 'gateway',
    class: 'read',
  }),
  defineOperation({
    name: 'call_gateway_tool',
    title: 'Call a tool of the gateway',
    description:
      'Call a tool that the gateway offers, for real. A write waits for a person, unless its connection never asks. The same call again joins the first until its result has been given.',
    input: toolCall,
    result: 'GatewayResult',
    scope: 'gateway',
    class: 'write',
    hints: { destructive: true, openWorld: true },
  }),
  defineOperation({
    name: 'read_gateway_tool',
    title: 'Call a read-only tool of the gateway',
    description: 'As call_gateway_tool, but it refuses any tool that is not read-only.',
    input: toolCall,
    result: 'GatewayResult',
    scope: 'gateway',
    class: 'read',
    hints: { openWorld: true },
  }),
  defineOperation({
    name: 'get_gateway_result',
    title: 'Collect the result of a call',
    description:
      'Collect the result of a call that gave a run_id and no result yet, or read a long result in pieces. It waits for the result, and never starts or approves anything.',
    input: z.strictObject({
      run_id: z.string().describe('From the call.'),
      wait_seconds: waitSeconds.describe('How long to wait. Default 20.'),
      cursor,
    }),
    result: 'GatewayResult',
    scope: 'gateway',
    class: 'read',
  }),
  defineOperation({
    name: 'get_gateway_fields',
    title: "Look up a tool's choices",
    description:
      "Look up a tool's choices and further fields in the live account, such as its tables and then a table's columns, so that no id is guessed. Pass the arguments that you have so far. With parameter it lists or searches all of that one's options. It changes nothing.",
    input: z.strictObject({
      tool,
      arguments: jsonObject.optional().describe('The arguments so far.'),
      parameter: z.string().optional().describe('The parameter whose options to list.'),
      search: z.string().max(200).optional().describe('Words in the label.'),
      cursor,
    }),
    result: 'GatewayFields',
    scope: 'gateway',
    class: 'read',
    hints: { openWorld: true },
  }),
] as const;
