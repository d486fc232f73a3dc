import type { Migration } from '../schema/schema.ts';
import { combine } from './combine.ts';
import { openVersions } from './open-versions.ts';
import { revisions } from './revisions.ts';
import { savedTests } from './saved-tests.ts';

export const format5: Migration = combine([revisions, savedTests, openVersions]);
