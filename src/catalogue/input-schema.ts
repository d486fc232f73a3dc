// An operation's input as JSON Schema, from which MCP tools, command-line flags and help are made.
import { Fault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { jsonSchemaOf, type Operation } from './operation.ts';

export interface PropertySchema {
  type?: string | string[];
  description?: string;
  enum?: Json[];
  items?: PropertySchema;
  anyOf?: PropertySchema[];
}

export interface ObjectSchema {
  type: 'object';
  properties: Record<string, PropertySchema>;
  required?: string[];
}

const schemas = new WeakMap<Operation, ObjectSchema>();

export function inputSchemaOf(operation: Operation): ObjectSchema {
  const schema = schemas.get(operation) ?? (jsonSchemaOf(operation.input) as unknown as ObjectSchema);
  schemas.set(operation, schema);
  return schema;
}

export function describeOperation(operation: Operation): JsonObject {
  const { name, title, description, class: effect } = operation;
  return { name, title, description, class: effect, input_schema: inputSchemaOf(operation) as unknown as JsonObject };
}

export function typesOf({ type, anyOf }: PropertySchema): string[] {
  return anyOf ? anyOf.flatMap(typesOf) : [type ?? []].flat();
}

/** The fault for arguments that exclude each other. */
export function conflictingArguments(names: string[]): Fault {
  return new Fault('invalid_request', `${names.join(' and ')} cannot be mixed. Give only one of them.`);
}
