import type { Migration } from '../schema/schema.ts';

/** Adds a space's default `notify`, and the columns that group repeated notices. */
export const notices: Migration = ({ column, index }) => [
  column('spaces', 'notify', 'text?'),
  column('notices', 'series', 'text?'),
  column('notices', 'released_at', 'bigint?'),
  column('notices', 'count', 'integer?'),
  index('notices_by_series', 'notices', ['series', 'released_at', 'next_at']).where('series', 'is not', null),
];
