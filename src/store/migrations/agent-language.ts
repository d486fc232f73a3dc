import type { Migration } from '../schema/schema.ts';

/**
 * An agent's version records its language, as a workflow's does. Those stored so far were read as language 2, which
 * their conditions must keep.
 */
export const agentLanguage: Migration = ({ column }, { db }) => [
  column('agent_versions', 'language', 'integer?'),
  db.updateTable('agent_versions').set({ language: 2 }),
];
