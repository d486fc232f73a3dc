import type { Migration } from '../schema/schema.ts';

export const openTurns: Migration = ({ table, index }) => [
  table('open_turns', ['run_id', 'path'], { run_id: 'text', path: 'text', session_id: 'text', charged: 'text?' }),
  index('open_turns_by_session', 'open_turns', ['session_id']),
];
