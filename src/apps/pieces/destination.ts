// A piece does not say which of its settings are addresses, so these functions look at all that could be one.
import { asText, type JsonObject, own } from '../../core/json.ts';
import type { AppSetting } from '../app.ts';

/** The user and password in a URL. */
const USER_INFO = /(?<=\/\/)[^/:@]*:([^/]*)@/;
const CREDENTIAL_NAME = /key|token|secret|password/i;

/** Describes the destination by listing every setting that is not secret. */
export function destinationOf(name: string, declared: readonly AppSetting[], settings: JsonObject): string {
  const shown = declared.flatMap(({ key, secret }) =>
    secret || settings[key] === undefined ? [] : `${key}: ${asText(settings[key]).replace(USER_INFO, '')}`,
  );
  return shown.length > 0 ? `${name} (${shown.join(', ')})` : name;
}

/**
 * Returns every part of the settings that could be a host or port. A setting may be a bare host, a URL, or a database's
 * list of hosts. Passwords and keys are skipped, so that changing one does not count as a change of address.
 */
export function hostsIn(declared: readonly AppSetting[], settings: JsonObject): string[] {
  return declared.flatMap(({ key, secret }) => {
    const value = own(settings, key);
    if (typeof value !== 'string' || (secret && CREDENTIAL_NAME.test(key) && !value.includes('://'))) return [];
    const text = value.replace(USER_INFO, '').toLowerCase();
    return [text, ...text.split(/[^\w.-]+/), ...text.split(/[[\]]/)].filter(Boolean);
  });
}

export function passwordsIn(settings: JsonObject): string[] {
  return Object.values(settings).flatMap((value) => USER_INFO.exec(asText(value))?.[1] ?? []);
}
