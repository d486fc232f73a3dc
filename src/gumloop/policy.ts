import { appendFileSync } from 'node:fs';
import { Fault, messageOf } from '../core/fault.ts';
import type { Environment } from '../settings/settings.ts';

/** The `GUMLOOP_*` settings that hold for every Gumloop account. */
export interface GumloopPolicy {
  /** Writes are hidden and refused. */
  isReadOnly: boolean;
  /** Writes are listed, and refused. */
  blocksWrites: boolean;
  trustsConfirm: boolean;
  auditLog: string | undefined;
  retries: number;
  timeoutMs: number;
  intervalMs: number;
}

export function gumloopPolicy(environment: Environment): GumloopPolicy {
  const given = (name: string): string | undefined => environment[`GUMLOOP_${name}`]?.trim() || undefined;
  const wrong = (name: string, expected: string): Fault =>
    new Fault('invalid_setting', `GUMLOOP_${name} is "${given(name)}". Set it to ${expected}.`);
  // A guard that is misspelt must not pass for one that is off.
  const flag = (name: string, usual: boolean): boolean => {
    const text = given(name) ?? String(usual);
    if (!/^(1|true|yes|on|0|false|no|off)$/i.test(text)) throw wrong(name, '1 or 0');
    return /^(1|true|yes|on)$/i.test(text);
  };
  const count = (name: string, usual: number, least: number, most: number): number => {
    const value = Number(given(name) ?? usual);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw wrong(name, `a whole number from ${least} to ${most}`);
  };
  return {
    isReadOnly: flag('READ_ONLY', false),
    blocksWrites: !flag('ALLOW_DESTRUCTIVE', true),
    trustsConfirm: given('CONFIRM') === 'model',
    auditLog: given('AUDIT_LOG'),
    retries: count('MAX_RETRIES', 2, 0, 5),
    timeoutMs: count('REQUEST_TIMEOUT_MS', 30_000, 1, 600_000),
    intervalMs: count('MIN_REQUEST_INTERVAL_MS', 150, 0, 60_000),
  };
}

/** Records a decision about a write, before the write is sent. It holds no body, which could hold secrets. */
export function audit({ auditLog }: GumloopPolicy, entry: object): void {
  if (auditLog === undefined) return;
  try {
    appendFileSync(auditLog, `${JSON.stringify({ time: new Date().toISOString(), ...entry })}\n`, { mode: 0o600 });
  } catch (error) {
    throw new Fault(
      'invalid_setting',
      `Nothing was sent, since GUMLOOP_AUDIT_LOG cannot be written: ${messageOf(error)}. Correct it.`,
    );
  }
}
