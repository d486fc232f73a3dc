import { existsSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { Fault, messageOf } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';
import { readRegularFile, textOf } from '../settings/user-files.ts';
import { LOCAL } from './account.ts';

const TOKEN_FILE_BYTES = 64 * 1024;

const text = z.string().trim().min(1);
const entrySchema = z
  .strictObject({
    name: text.refine((name) => name !== LOCAL, `"${LOCAL}" is this machine's server`),
    kind: z.enum(['countersign', 'gumloop']),
    base_url: z
      .url({ protocol: /^https?$/ })
      .regex(/^[^?#@]+$/, 'expected an address without credentials, query or fragment')
      .transform((url) => url.replace(/\/+$/, ''))
      .optional(),
    api_key: text.optional(),
    token_file: text.optional(),
    user_id: text.optional(),
    team_id: text.optional(),
  })
  .refine(({ kind, base_url }) => kind === 'gumloop' || base_url, 'a countersign account needs base_url');

export type AccountConfig = z.output<typeof entrySchema>;

/** Reads every account other than `local`. Error messages never quote the configuration, because it holds keys. */
export function readAccountConfigs(settings: Settings): AccountConfig[] {
  const { environment } = settings;
  const file = settings.file('accounts.json');
  const fromSetting = settings.get('accounts');
  const configs = [
    ...(fromSetting ? entriesIn(fromSetting, 'COUNTERSIGN_ACCOUNTS') : []),
    ...(existsSync(file) ? entriesIn(textOf(readFileSync(file), file), file) : []).map((entry) => ({
      ...entry,
      token_file: entry.token_file && resolve(settings.home, entry.token_file),
    })),
    ...(environment.GUMLOOP_ACCOUNTS
      ? entriesIn(environment.GUMLOOP_ACCOUNTS, 'GUMLOOP_ACCOUNTS', { kind: 'gumloop' })
      : singleGumloop(settings)),
  ];
  const duplicate = configs.find(({ name }, index) => configs.findIndex((other) => other.name === name) < index);
  if (duplicate)
    throw new Fault('invalid_setting', `Two accounts are named "${duplicate.name}". Rename or remove one.`);
  return configs;
}

/** Gumloop's own SDK reads `GUMLOOP_BASE_URL` too. We honour it so that a key meant for that server goes nowhere else. */
function singleGumloop({ environment }: Settings): AccountConfig[] {
  const given = ['api_key', 'token_file', 'user_id', 'team_id', 'base_url'].map((key) => [
    key,
    environment[`GUMLOOP_${key.toUpperCase()}`]?.trim() || undefined,
  ]);
  const entry = { ...Object.fromEntries(given), name: 'gumloop', kind: 'gumloop' };
  return entry.api_key || entry.token_file ? [parseAccount(entry, 'The account of the GUMLOOP_ variables')] : [];
}

function parseAccount(entry: unknown, what: string): AccountConfig {
  const { data, error } = entrySchema.safeParse(entry);
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => [...path, message].join(': '));
  throw new Fault('invalid_setting', `${what} is wrong: ${faults.join('; ')}. Correct it.`);
}

function entriesIn(json: string, source: string, fixed: object = {}): AccountConfig[] {
  let list: unknown;
  try {
    list = JSON.parse(json);
  } catch {
    throw new Fault(
      'invalid_setting',
      `${source} is not valid JSON. Write an array of accounts, without comments or trailing commas.`,
    );
  }
  if (!Array.isArray(list)) throw new Fault('invalid_setting', `${source} must be a JSON array of accounts.`);
  return list.map((entry, index) => parseAccount({ ...entry, ...fixed }, `Account ${index + 1} of ${source}`));
}

/** The account's key. A token file is read for each call, so that a renewed token is used at once. */
export async function keyOf({ name, api_key, token_file }: AccountConfig): Promise<string> {
  const key = token_file ? await tokenIn(token_file) : api_key;
  if (!key) throw new Fault('no_credentials', `The account "${name}" has no key. Give it api_key or token_file.`);
  if (!/^[\x21-\x7e]+$/.test(key)) {
    throw new Fault(
      'no_credentials',
      `The key of the account "${name}" has spaces or other stray characters. Give the key alone.`,
    );
  }
  return key;
}

async function tokenIn(path: string): Promise<string> {
  const bytes = await readRegularFile(path, 'token_file', TOKEN_FILE_BYTES).catch((error) => {
    throw new Fault('no_credentials', messageOf(error));
  });
  if (process.platform !== 'win32' && statSync(path).mode & 0o077) {
    throw new Fault('no_credentials', `Others can open the token_file ${path}. Run chmod 600 on it.`);
  }
  return textOf(bytes, `token_file ${path}`).trim();
}
