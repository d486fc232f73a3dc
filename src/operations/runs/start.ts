import { Fault } from '../../core/fault.ts';
import { asText, type Json, type JsonObject } from '../../core/json.ts';
import { headersWithoutSecrets } from '../../triggers/request.ts';
import { queryWithoutSecrets } from '../../workflows/query-reads.ts';
import type { TriggerDefinition } from '../../workflows/trigger.ts';
import { hasBody, methodsOf, triggerData, usualMethod, withMethod } from '../../workflows/trigger-data.ts';
import type { Version } from '../../workflows/workflows.ts';
import type { Call } from '../call.ts';

/** What a caller of `run_workflow` gives in place of a trigger's event. */
export interface Start {
  trigger?: string;
  input?: JsonObject | Json[];
  text?: string;
  method?: string;
  query?: JsonObject;
  headers?: JsonObject;
}

/** What the run reads as `trigger`. A webhook's parts take the form that a real request gives them. */
export async function startData(
  version: Version,
  trigger: TriggerDefinition,
  start: Start,
  { services }: Call,
): Promise<JsonObject> {
  const { input, text, query, headers } = start;
  const data = triggerData(trigger, input ?? {}, services.clock.now());
  if (trigger.type !== 'webhook') {
    if (!start.method && !query && !headers && text === undefined) return data;
    const message = `Only a webhook takes text, method, query and headers, and this trigger is ${trigger.type}.`;
    throw new Fault('invalid_request', message);
  }
  if (input && text !== undefined) throw new Fault('invalid_request', 'Give the body as input or as text, not both.');
  const method = start.method?.toUpperCase() ?? usualMethod(trigger, (input ?? text) !== undefined);
  if (!methodsOf(trigger).includes(method))
    throw new Fault(
      'invalid_request',
      `This webhook takes ${methodsOf(trigger).join(', ')}. Give one of them as method.`,
    );
  if (input === undefined && trigger.givesMethod && !hasBody(method)) data.body = null;
  if (text !== undefined) data.body = text;
  const named = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), asText(value)]);
  data.headers = headersWithoutSecrets({ headers: Object.fromEntries(named) }, trigger.signature?.header);
  data.query = Object.fromEntries(
    Object.entries(await queryWithoutSecrets(query ?? {}, version, services.workflows)).map(([name, value]) => [
      name,
      Array.isArray(value) ? value.map(asText) : asText(value),
    ]),
  );
  return withMethod(trigger, method, data);
}
