import type { Tool } from '@modelcontextprotocol/server';
import { inputSchemaOf, type ObjectSchema } from '../catalogue/input-schema.ts';
import { jsonSchemaOf, type Operation } from '../catalogue/operation.ts';

type Properties = ObjectSchema['properties'];

const ACCOUNT: Properties = { account: { type: 'string', description: 'A named account; omit for the default.' } };
const PAYLOAD: Properties = { payload: { type: 'object', description: 'The whole JSON body, instead of its fields.' } };
const PAYLOAD_FILE: Properties = {
  payload_file: {
    type: 'string',
    description: 'A regular local file with that body, at most 5 MB. Never mixed with either.',
  },
};

const OUTPUT_FILE: Properties = {
  output_file: { type: 'string', description: 'A new file for the reply, in a folder that only its owner can open.' },
};

const NAME_AND_ARGUMENTS: Properties = {
  name: { type: 'string', description: "The operation's name." },
  arguments: { type: 'object', description: 'Its arguments.' },
};

/** The two tools through which every operation that is not listed is reached. */
export const GENERAL_TOOLS = [
  {
    name: 'read_operation',
    title: 'Call a read operation',
    description:
      'Call any operation that only reads and has no tool of its own, such as those of a Gumloop account. list with type "operation" finds it; get_help with its name gives its schema. For one that changes anything, use write_operation.',
    inputSchema: { type: 'object', properties: NAME_AND_ARGUMENTS, required: ['name'], additionalProperties: false },
    annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: true },
  },
  {
    name: 'write_operation',
    title: 'Call a write operation',
    description:
      'Call any operation that changes something and has no tool of its own, such as cancel_run, retry_run, roll_back or delete_workflow. Find it and its schema as for read_operation. It can delete, spend or write outside, and most need confirm. Never repeat one whose outcome is unknown.',
    inputSchema: {
      type: 'object',
      properties: {
        ...NAME_AND_ARGUMENTS,
        confirm: { type: 'boolean', description: 'Set true only when the user asked for exactly this action.' },
      },
      required: ['name'],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  },
] as Tool[];

export function toolOf(operation: Operation, isCallersMachine: boolean): Tool {
  const { name, title, description, toolOutput, body, hints = {} } = operation;
  const schema = inputSchemaOf(operation);
  const isRead = operation.class === 'read';
  const isDownload = 'isDownload' in operation;
  const required = (schema.required ?? []).filter((key) => !body?.includes(key));
  return {
    name,
    title,
    description,
    inputSchema: {
      ...schema,
      properties: {
        ...schema.properties,
        ...(body && PAYLOAD),
        ...(body && isCallersMachine && PAYLOAD_FILE),
        ...(isDownload && OUTPUT_FILE),
      },
      required: isDownload ? [...required, 'output_file'] : required,
    } as Tool['inputSchema'],
    outputSchema: toolOutput && (jsonSchemaOf(toolOutput) as Tool['outputSchema']),
    annotations: {
      readOnlyHint: isRead,
      destructiveHint: hints.destructive ?? false,
      idempotentHint: hints.idempotent ?? isRead,
      openWorldHint: hints.openWorld ?? false,
    },
  };
}

/**
 * One tool for an operation that Countersign and Gumloop both have under the same name. Each account still checks its
 * own arguments.
 */
export function forBothKinds(ours: Tool, hosted: Tool): Tool {
  const properties = { ...hosted.inputSchema.properties, ...ours.inputSchema.properties };
  const required = ours.inputSchema.required?.filter((key) => hosted.inputSchema.required?.includes(key));
  return { ...ours, inputSchema: { ...ours.inputSchema, properties, required }, annotations: hosted.annotations };
}

export function withAccount(tool: Tool): Tool {
  const properties = { ...tool.inputSchema.properties, ...ACCOUNT };
  return { ...tool, inputSchema: { ...tool.inputSchema, properties } as Tool['inputSchema'] };
}
