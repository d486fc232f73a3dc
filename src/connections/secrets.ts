import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Fault } from '../core/fault.ts';
import { isNoSpaceError } from '../settings/disk.ts';
import type { Settings } from '../settings/settings.ts';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
export const SEALED_PREFIX = 'sealed:';

function createKeyFile(file: string): void {
  try {
    writeFileSync(file, randomBytes(32).toString('hex'), { mode: 0o600, flag: 'wx', flush: true });
  } catch (error) {
    // On a full disk the file is created but stays empty, and the next start would take it for a broken key.
    if (isNoSpaceError(error)) rmSync(file, { force: true });
    throw error;
  }
}

/** Seals what is stored with AES-256-GCM under the server's secret key. */
export class Secrets {
  readonly #key: Buffer;

  constructor(hexKey: string) {
    if (!/^[0-9a-f]{64}$/i.test(hexKey)) {
      throw new Fault('invalid_setting', 'The secret key must be 64 hex digits. `openssl rand -hex 32` makes one.');
    }
    this.#key = Buffer.from(hexKey, 'hex');
  }

  static load(settings: Settings): Secrets {
    const given = settings.get('secret_key');
    if (given) return new Secrets(given);
    const file = settings.file('secret.key');
    if (!existsSync(file)) createKeyFile(file);
    return new Secrets(readFileSync(file, 'utf8').trim());
  }

  seal(text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#key, nonce);
    const body = Buffer.concat([cipher.update(text, 'utf8'), cipher.final()]);
    return SEALED_PREFIX + Buffer.concat([nonce, cipher.getAuthTag(), body]).toString('base64');
  }

  open(sealed: string): string {
    const bytes = Buffer.from(sealed.slice(SEALED_PREFIX.length), 'base64');
    try {
      const decipher = createDecipheriv('aes-256-gcm', this.#key, bytes.subarray(0, NONCE_BYTES));
      decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      throw new Fault(
        'wrong_secret_key',
        'A stored secret was sealed with another key. Restore secret.key in the data folder, or set COUNTERSIGN_SECRET_KEY to the key that it held.',
      );
    }
  }

  /** A key for signing short-lived things, the same in every process and different for each purpose. */
  derive(purpose: string): string {
    return Buffer.from(hkdfSync('sha256', this.#key, '', purpose, 32)).toString('hex');
  }
}
