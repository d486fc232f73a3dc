import type { Migration } from '../schema/schema.ts';

/** Existing rows get null, which means no restriction, so they can still reach the addresses that they name. */
export const networks: Migration = ({ column }) => [
  column('connections', 'network', 'text?'),
  column('apps', 'network', 'text?'),
];
