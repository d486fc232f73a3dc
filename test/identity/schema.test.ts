import { getAuthTables } from 'better-auth/db';
import { CamelCasePlugin } from 'kysely';
import { expect, test } from 'vitest';
import { createAuth } from '../../src/identity/auth.ts';
import { serverInProcess } from '../support/server.ts';

// Of features that are off: resource policies and private_key_jwt.
const UNUSED = ['oauthResource', 'oauthClientResource', 'oauthClientAssertion'];

test('our tables have every column that the installed better-auth expects', async () => {
  const { services } = await serverInProcess();
  const db = services.store.db.withPlugin(new CamelCasePlugin());
  const tables = Object.values(getAuthTables(createAuth(services, services.secrets.derive('test')).options));
  const used = tables.filter(({ modelName }) => !UNUSED.includes(modelName));
  expect(used).toHaveLength(8);
  for (const { modelName, fields } of used) {
    await db
      .selectFrom(modelName)
      .select(Object.keys(fields).map((field) => `${modelName}.${field}`))
      .execute();
  }
});
