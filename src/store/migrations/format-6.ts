import type { Migration } from '../schema/schema.ts';
import { chatRecovery } from './chat-recovery.ts';
import { combine } from './combine.ts';
import { openTurns } from './open-turns.ts';

export const format6: Migration = combine([chatRecovery, openTurns]);
