import type { Compilable } from 'kysely';
import type { Schema } from './schema.ts';

/**
 * The `owner` value of runs and timers that a restore has put on hold. No process claims them until a person releases
 * them.
 */
export const HELD = 'held';

export interface UpkeepTables {
  /** One row with a sealed constant. A process opens it to check that it has the right secret key. */
  key_check: { id: number; sealed: string };
  /**
   * Workflows whose triggers a restore has put on hold. Rows are added only by a restore, when no server is running.
   */
  held_triggers: { space: string; workflow: string };
}

export function upkeepTables({ table }: Schema): Compilable[] {
  return [
    table('key_check', ['id'], { id: 'integer', sealed: 'text' }),
    table('held_triggers', ['space', 'workflow'], { space: 'text', workflow: 'text' }, { narrow: true }),
  ];
}
