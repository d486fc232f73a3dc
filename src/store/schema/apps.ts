import type { Compilable } from 'kysely';
import type { Schema } from './schema.ts';

export interface AppRow {
  space: string;
  key: string;
  /** Selects the adapter that loads the app. */
  kind: string;
  name: string;
  description: string;
  /** 1 if the app needs no credentials, and so gets a standing connection automatically. */
  standing: number;
  /**
   * Which networks the addresses in its definition may reach. Rows from format 1 have null, which means no restriction.
   */
  network: string | null;
  /** JSON: the keys of actions that wait for a person's review. */
  held: string;
  /** Changes with every write, and never repeats, even for an app that is removed and added again. */
  revision: string;
  /** JSON that only its adapter reads. It is sealed, since a command or an address may hold a secret. */
  definition: string;
}

export interface AppTables {
  apps: AppRow;
  /** A key-value store in which an app keeps state between calls. `value` is sealed JSON. */
  app_values: { space: string; app: string; scope: string; key: string; value: string };
  /** A lock on a connection's `app_values`, held by one call until `expires_at`. Added in format 2. */
  app_locks: { space: string; connection: string; holder: string; expires_at: number };
  /**
   * What the gateway offers. `key` identifies a connection or a workflow. `actions` is a JSON list, empty for a
   * workflow.
   */
  gateway_offers: { space: string; type: string; key: string; actions: string };
}

export function appTables({ table }: Schema): Compilable[] {
  return [
    table('apps', ['space', 'key'], {
      space: 'text',
      key: 'text',
      kind: 'text',
      name: 'text',
      description: 'text',
      standing: 'integer',
      held: 'text',
      revision: 'text',
      definition: 'text',
    }),
    table('app_values', ['space', 'app', 'scope', 'key'], {
      space: 'text',
      app: 'text',
      scope: 'text',
      key: 'text',
      value: 'text',
    }),
    table('gateway_offers', ['space', 'type', 'key'], { space: 'text', type: 'text', key: 'text', actions: 'text' }),
  ];
}
