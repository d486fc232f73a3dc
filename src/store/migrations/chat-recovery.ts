import type { Migration } from '../schema/schema.ts';

export const chatRecovery: Migration = ({ table, column }) => [
  table('chat_positions', ['space', 'connection'], { space: 'text', connection: 'text', heard_until: 'bigint' }),
  column('chat_threads', 'posting', 'text?'),
];
