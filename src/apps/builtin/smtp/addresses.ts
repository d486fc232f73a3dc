import { Fault } from '../../../core/fault.ts';
import { type Json, quote } from '../../../core/json.ts';

export type EmailAddress = { name: string; address: string };

const MAX_ADDRESS_CHARACTERS = 1_000;
const LETTERS = String.raw`\p{L}\p{M}\p{N}`;
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const LOCAL_PART = `[${LETTERS}.!#$%&'*+/=?^_\`{|}~-]+|"[${LETTERS} .!#$%&'*+/=?^_-]+"`;
const DOMAIN = String.raw`[${LETTERS}_-]+(?:\.[${LETTERS}_-]+)*|\[[\w.:]+\]`;
const ADDRESS = `(?<address>(?:${LOCAL_PART})@(?:${DOMAIN}))`;
/** An unquoted name may not contain characters that would make it another address or a list. */
const BARE_NAME = '[^<>@,;]*';
const FORMS = [
  `${ADDRESS}(?: *\\((?<name>${BARE_NAME})\\))?`,
  `(?<quoted>${QUOTED}) *< *${ADDRESS} *>`,
  `(?<name>${BARE_NAME})< *${ADDRESS} *>`,
].map((form) => new RegExp(`^${form}$`, 'u'));

/**
 * Parses each item as exactly one address, so that an inserted value cannot add a recipient. We do not leave this to a
 * mail library, because they repair invalid input: mail for "ann smith@example.com" would go to smith@example.com.
 */
export function parseAddresses(key: string, given: Json = []): EmailAddress[] {
  return [given].flat().map((item) => {
    const text = String(item).trim();
    const isReadable = text.length <= MAX_ADDRESS_CHARACTERS && !/\p{Cc}/u.test(text);
    const parts = isReadable ? FORMS.map((form) => form.exec(text)?.groups).find(Boolean) : undefined;
    if (parts?.address) {
      const name = parts.quoted?.slice(1, -1).replace(/\\(.)/g, '$1') ?? parts.name?.trim() ?? '';
      return { name, address: parts.address };
    }
    throw new Fault(
      'invalid_parameters',
      `${key} holds ${quote(text)}, which is not one email address. Write a@example.com or "Name" <a@example.com>, and several as a list.`,
    );
  });
}

/**
 * Reads an address from a connection's settings. The form `Shop shop@example.com` is now refused on save, but existing
 * connections that use it must keep sending as Shop.
 */
export function storedAddress(setting: Json | undefined): string {
  const [, name, address] = /^([^<>@"]+) ([^\s<>@"]+@[^\s<>@]+)$/.exec(String(setting).trim()) ?? [];
  return address === undefined ? String(setting) : `${name} <${address}>`;
}
