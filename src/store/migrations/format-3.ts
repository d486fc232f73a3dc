import type { Migration } from '../schema/schema.ts';
import { agentLanguage } from './agent-language.ts';
import { runStorage } from './run-storage.ts';
import { timerQueues } from './timer-queues.ts';

/** Each part is independent of the others: all of them read format 2, and they are applied together. */
const PARTS: Migration[] = [runStorage, timerQueues, agentLanguage];

export const format3: Migration = async (schema, store) =>
  (await Promise.all(PARTS.map((part) => part(schema, store)))).flat();
