import { unescape as unescapeQuery } from 'node:querystring';
import { isObject, type Json } from '../../core/json.ts';
import { toBytes } from '../builtin/rows.ts';

const FILE_KEYS = new Set(['base64', 'filename', 'content_type', 'size']);

/** A file travels between steps as a data URL, so it is in the journal like any other output. */
export interface FileContent {
  filename: string;
  bytes: Buffer;
  type?: string;
}

export function dataUrl({ filename, bytes, type = 'application/octet-stream' }: FileContent): string {
  return `data:${type};name=${encodeURIComponent(filename)};base64,${bytes.toString('base64')}`;
}

export function readDataUrl(text: string): FileContent | undefined {
  const comma = text.indexOf(',');
  if (!text.startsWith('data:') || comma < 0) return undefined;
  const [type, ...parameters] = text.slice('data:'.length, comma).split(';');
  const content = text.slice(comma + 1);
  const name = parameters.find((parameter) => parameter.startsWith('name='))?.slice('name='.length);
  return {
    filename: name ? unescapeQuery(name) : defaultName(type),
    bytes: parameters.includes('base64') ? Buffer.from(content, 'base64') : Buffer.from(unescapeQuery(content)),
    type: type || undefined,
  };
}

/**
 * Reads a file from any form that a workflow can hold: a data URL, a webhook's upload, or bytes written as `{base64}`.
 */
export function readFile(value: Json): FileContent | undefined {
  if (typeof value === 'string') return readDataUrl(value);
  if (!isObject(value) || !Object.keys(value).every((key) => FILE_KEYS.has(key))) return undefined;
  const bytes = toBytes({ base64: value.base64 });
  // The type's parameters are dropped, since a comma in one would end the header of a data URL.
  const type = /^[^;,\s]+/.exec(String(value.content_type ?? ''))?.[0];
  return bytes && { filename: String(value.filename || defaultName(type)), bytes, type };
}

function defaultName(type = ''): string {
  const subtype = /\/(\w{2,4})$/.exec(type)?.[1];
  return subtype ? `file.${subtype}` : 'file';
}
