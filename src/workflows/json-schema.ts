import { z } from 'zod';
import { workflowSchema } from './schema.ts';
import type { StepKinds } from './step-kind.ts';
import { triggerSchema } from './trigger.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const stepSchemas = new WeakMap<StepKinds, JsonSchema>();

/** The JSON Schema of source as it is written, short forms included. */
export function sourceJsonSchema(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      const { shorthand, ...rest } = jsonSchema;
      if (!shorthand) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      jsonSchema.anyOf = [nestable(shorthand as JsonSchema), rest];
    },
  });
}

/** The JSON Schema of a step of any kind. It is made on first use, since few processes need it. */
export function stepJsonSchema(kinds: StepKinds): JsonSchema {
  const schema = stepSchemas.get(kinds) ?? {
    anyOf: [...kinds.schemas.values()].map((each) => nestable(sourceJsonSchema(each))),
  };
  stepSchemas.set(kinds, schema);
  return schema;
}

export function workflowJsonSchema(kinds: StepKinds): JsonSchema {
  return {
    ...sourceJsonSchema(workflowSchema),
    title: 'Countersign workflow',
    $defs: { step: stepJsonSchema(kinds), trigger: nestable(sourceJsonSchema(triggerSchema)) },
  };
}

/** Only the root of a JSON Schema may name its dialect. */
function nestable({ $schema: _, ...rest }: JsonSchema): JsonSchema {
  return rest;
}
