import { randomBytes } from 'node:crypto';
import { renameSync } from 'node:fs';
import { symmetricDecrypt, symmetricEncrypt } from 'better-auth/crypto';
import { SEALED_PREFIX, Secrets } from '../connections/secrets.ts';
import { isoTime } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';
import {
  canUnseal,
  KEY_FILE,
  NEXT_KEY_FILE,
  readKey,
  readKeyCheck,
  requireKey,
  tryUnseal,
  writeKey,
} from './secret-key.ts';
import { quoteNames, type StoreTable } from './tables.ts';
import { inTransaction, type Transaction } from './transaction.ts';

export interface RotationResult {
  resealed: number;
  /** This and `old_key_file` are absent if the key comes from a setting instead of a file. */
  key_file?: string;
  old_key_file?: string;
}

/**
 * Re-encrypts every secret with a new key, in one transaction. Both keys are on disk before the commit. So if the
 * rotation is interrupted at any point, one of them opens everything, and running it again finishes the job.
 */
export async function rotateKey(settings: Settings): Promise<RotationResult> {
  const given = settings.get('new_secret_key');
  const isSetting = settings.get('secret_key') !== undefined;
  if (isSetting && !given) {
    throw new Fault(
      'invalid_setting',
      'The secret key is a setting, which this command cannot change. Set COUNTERSIGN_NEW_SECRET_KEY to the next one (`openssl rand -hex 32` makes one) and run this again.',
    );
  }
  const nextFile = settings.file(NEXT_KEY_FILE);
  const resealed = await inTransaction(settings, 'exclusive', async (transaction, tables) => {
    const check = await readKeyCheck(transaction);
    if (canUnseal(isSetting ? given : readKey(nextFile), check)) return 0;
    const next = given ?? randomBytes(32).toString('hex');
    const [from, to] = [new Secrets(requireKey(settings, check)), new Secrets(next)];
    if (!isSetting) writeKey(nextFile, next);
    let count = await resealClients(transaction, from, to);
    for (const table of tables) count += await reseal(transaction, table, from, to);
    // Web sign-ins cannot be kept, because their cookies are signed with the old key.
    await transaction.run('delete from sign_ins');
    // Confirmations depend on the old key too. Their clients can ask for new links.
    await transaction.run('delete from confirmations');
    return count;
  });
  if (isSetting) return { resealed };
  const key_file = settings.file(KEY_FILE);
  const old_key_file = `${key_file}.until-${isoTime(Date.now()).replace(/\W/g, '')}`;
  // Keep the old key, because earlier backups need it.
  const old = readKey(key_file);
  if (old) writeKey(old_key_file, old);
  renameSync(nextFile, key_file);
  return { resealed, key_file, old_key_file: old && old_key_file };
}

async function reseal(transaction: Transaction, table: StoreTable, from: Secrets, to: Secrets): Promise<number> {
  const { name, columns, key } = table;
  const isSealed = columns.map((column) => `cast("${column}" as text) like '${SEALED_PREFIX}%'`).join(' or ');
  const isThisRow = `(${quoteNames(key)}) = (${key.map(() => '?')})`;
  let count = 0;
  for (const found of await transaction.all(`select ${quoteNames(key)} from "${name}" where ${isSealed}`)) {
    const [row = []] = await transaction.all(`select ${quoteNames(columns)} from "${name}" where ${isThisRow}`, found);
    for (const [index, cell] of row.entries()) {
      // A user's own text may begin with the prefix too. It fails to decrypt, and is left unchanged.
      const text = String(cell).startsWith(SEALED_PREFIX) ? tryUnseal(from, String(cell)) : undefined;
      if (text === undefined) continue;
      await transaction.run(`update "${name}" set "${columns[index]}" = ? where ${isThisRow}`, [
        to.seal(text),
        ...found,
      ]);
      count++;
    }
  }
  return count;
}

/** better-auth encrypts the secrets of MCP clients itself, with a key that is derived from ours. */
async function resealClients(transaction: Transaction, from: Secrets, to: Secrets): Promise<number> {
  const clients = await transaction.all('select id, client_secret from oauth_client where client_secret is not null');
  for (const [id = null, stored] of clients) {
    const data = await symmetricDecrypt({ key: from.derive('sign-in'), data: String(stored) });
    const encrypted = await symmetricEncrypt({ key: to.derive('sign-in'), data });
    await transaction.run('update oauth_client set client_secret = ? where id = ?', [encrypted, id]);
  }
  return clients.length;
}
