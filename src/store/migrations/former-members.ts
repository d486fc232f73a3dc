import { sql } from 'kysely';
import type { Migration } from '../schema/schema.ts';

/**
 * Format 1 records a removal only in the audit log. Retention may have deleted that entry, so a person who belongs to
 * no space and has no such entry is treated as removed from every space.
 */
export const formerMembers: Migration = ({ table }, { db }) => [
  table('former_members', ['space', 'person_id'], { space: 'text', person_id: 'text' }, { narrow: true }),
  {
    compile: () =>
      sql`insert into former_members (space, person_id)
        select space, subject from audit where event = 'person.removed'
        union select spaces.id, people.id from spaces, people
          where people.id not in (select person_id from members)
            and people.id not in (select subject from audit where event = 'person.removed')`.compile(db),
  },
];
