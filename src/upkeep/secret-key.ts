import { closeSync, existsSync, fsyncSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Secrets } from '../connections/secrets.ts';
import { Fault, isFault } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';
import type { Transaction } from './transaction.ts';

export const KEY_FILE = 'secret.key';
/**
 * Holds the new key during a rotation. It is written before the store changes, and renamed to `KEY_FILE` afterwards.
 */
export const NEXT_KEY_FILE = 'secret.key.next';

export function readKey(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

/** Syncs the file and its folder, so that the key survives a power cut. */
export function writeKey(path: string, key: string): void {
  writeFileSync(path, key, { mode: 0o600, flush: true });
  // Windows cannot open a folder to sync it.
  if (process.platform === 'win32') return;
  const folder = openSync(dirname(path), 'r');
  fsyncSync(folder);
  closeSync(folder);
}

/** Unlike `Secrets.load`, this does not generate a key if there is none. */
export function currentKey(settings: Settings): string | undefined {
  return settings.get('secret_key') ?? readKey(settings.file(KEY_FILE));
}

/** Returns the decrypted text, or `undefined` if it was not sealed with this key. */
export function tryUnseal(secrets: Secrets, sealed: string): string | undefined {
  try {
    return secrets.open(sealed);
  } catch (error) {
    if (isFault(error, 'wrong_secret_key')) return undefined;
    throw error;
  }
}

export function canUnseal(key: string | undefined, sealed: string): key is string {
  return key !== undefined && tryUnseal(new Secrets(key), sealed) !== undefined;
}

/** Returns the current key, after verifying that it is the one that sealed `check`. */
export function requireKey(settings: Settings, check: string): string {
  const key = currentKey(settings);
  if (canUnseal(key, check)) return key;
  if (existsSync(settings.file(NEXT_KEY_FILE))) {
    throw new Fault('wrong_secret_key', 'A rotation of the secret key was interrupted.', {
      next: [{ to: 'finish it', command: 'rotate-key' }],
    });
  }
  const message = `This data is sealed with a secret key that this process does not have, so nothing was done. Copy ${KEY_FILE} from the data folder of the server that wrote it to ${settings.file(KEY_FILE)}, or set COUNTERSIGN_SECRET_KEY to what that file holds.`;
  throw new Fault('wrong_secret_key', message);
}

export async function readKeyCheck(transaction: Transaction): Promise<string> {
  const sealed = (await transaction.all('select sealed from key_check'))[0]?.[0];
  if (typeof sealed === 'string') return sealed;
  throw new Fault('not_found', 'No server has run on this data yet, so it holds nothing. Check the settings.');
}
