import { z } from 'zod';
import { isObject, type JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { SCOPES, type Scope } from '../identity/caller.ts';
import type * as results from './results/index.ts';

/** One thing that an account can do. The MCP tools, REST routes and CLI commands are all generated from these. */
export interface Operation<Name extends string = string, Input extends z.ZodObject = z.ZodObject> {
  readonly name: Name;
  readonly title: string;
  /** At most 1,024 bytes. It says what the operation does, when to use another instead, and what side effects it has. */
  readonly description: string;
  /** Leaves out `account`, `payload`, `payload_file` and `output_file`, which a client handles before it sends a call. */
  readonly input: Input;
  /**
   * A short outline of the result, listed as the MCP tool's `outputSchema`. Most tools have none, and none lists its
   * full result schema, because the whole tool list counts against a model's context.
   */
  readonly toolOutput?: z.ZodObject;
  readonly scope: Scope;
  /** `read` changes nothing. `draft` changes only what is not live. `write` is everything else. */
  readonly class: 'read' | 'draft' | 'write';
  /**
   * How a call is confirmed, for an operation whose input has `confirm`:
   * - `flag`: every call needs `confirm: true`.
   * - `person`: the same, but a client that can prompt its user must do so.
   * - `handler`: the handler decides whether this call needs confirmation, and writes the summary.
   */
  readonly confirm?: 'flag' | 'person' | 'handler';
  /** Served by the CLI, REST and the web app, and never over MCP. */
  readonly forPeople?: boolean;
  /** Listed as an MCP tool by default. */
  readonly tool?: boolean;
  readonly hints?: { destructive?: boolean; idempotent?: boolean; openWorld?: boolean };
  /** The fields that may be passed in `payload` or `payload_file`. An MCP tool offers those two only when this is set. */
  readonly body?: readonly string[];
}

type ResultSchemas = typeof results;
export type ResultName = keyof ResultSchemas;
export type ResultNamed<Name extends ResultName> = z.output<ResultSchemas[Name]>;

/** An operation that Countersign implements. A hosted Gumloop operation passes on Gumloop's JSON, and has no `result`. */
export interface OwnOperation<
  Name extends string = string,
  Input extends z.ZodObject = z.ZodObject,
  Result extends ResultName = ResultName,
> extends Operation<Name, Input> {
  /** The name of the result's schema in `results/`. It is a name so that no schema has to be built at start-up. */
  readonly result: Result;
}

export function defineOperation<const Name extends string, Input extends z.ZodObject, Result extends ResultName>(
  operation: OwnOperation<Name, Input, Result>,
): OwnOperation<Name, Input, Result> {
  if (!SCOPES.includes(operation.scope)) throw new Error(`The operation ${operation.name} declares no scope.`);
  if (!operation.result) throw new Error(`The operation ${operation.name} declares no result.`);
  if (Boolean(operation.confirm) !== 'confirm' in operation.input.shape) {
    throw new Error(`The operation ${operation.name} must both take and declare "confirm", or neither.`);
  }
  return operation;
}

/** Any JSON object. Unlike `z.record`, it passes the value through without copying it. */
export const jsonObject = z.custom<JsonObject>(isObject, 'expected an object').meta({ type: 'object' });

export const confirm = z.boolean().optional().describe('Set true only when the user asked for exactly this action.');
export const cursor = z.string().optional().describe('next_cursor from the previous page.');
export const waitSeconds = z
  .number()
  .min(0)
  .max(LIMITS.waitSeconds)
  .optional()
  .describe('How long to wait for it to end or pause. Default 20.');

/** Converts a schema to JSON Schema that even the strictest MCP client accepts: no `$ref`, and no `$schema`. */
export function jsonSchemaOf(schema: z.ZodType): JsonObject {
  const { $schema: _, ...plain } = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override: ({ jsonSchema }) => removeEmptyConstraints(jsonSchema),
  });
  return plain as JsonObject;
}

/** zod emits constraints that say nothing, such as a bound of 2^53 on every integer. They only cost a model tokens. */
export function removeEmptyConstraints(schema: z.core.JSONSchema.BaseSchema): void {
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (JSON.stringify(schema.additionalProperties) === '{}') delete schema.additionalProperties;
}
