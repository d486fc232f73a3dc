import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { AccountConfig } from '../accounts/config.ts';
import { parseInput } from '../catalogue/input.ts';
import { conflictingArguments } from '../catalogue/input-schema.ts';
import { Fault } from '../core/fault.ts';
import { asText, type Json, type JsonObject, own, stringifyJson } from '../core/json.ts';
import { megabytes } from '../core/limits.ts';
import { readRegularFile } from '../settings/user-files.ts';
import { type HostedOperation, IDENTITY } from './hosted-operation.ts';

const BASE64_FILE_BYTES = 3 * 1024 * 1024;
const MULTIPART_BYTES = 5 * 1024 * 1024;

export interface GumloopRequest {
  /** The path and the query. */
  path: string;
  body?: Buffer;
  contentType?: string;
  /** The body as it is shown for confirmation. Files and cookies are replaced by their size and digest. */
  shown: JsonObject;
}

export async function gumloopRequest(
  operation: HostedOperation,
  given: JsonObject,
  config: AccountConfig,
): Promise<GumloopRequest> {
  const { payload = {}, ...flat } = given;
  const known = Object.entries(payload as JsonObject).filter(([key]) => own(operation.fields, key));
  parseInput(operation, { ...flat, ...Object.fromEntries(known) });

  const filePath = operation.upload === 'base64' ? (flat.file_path as string | undefined) : undefined;
  const clientOnly = [...operation.pathKeys, 'confirm', operation.waits && 'wait_seconds', filePath && 'file_path'];
  const sent = defined(Object.entries(flat).filter(([key]) => !clientOnly.includes(key)));
  const [beside] = Object.keys(sent);
  if (given.payload && beside !== undefined) throw conflictingArguments([beside, 'payload']);
  const fields: JsonObject = { ...identityFor(operation, config), ...sent, ...(payload as JsonObject) };
  if (filePath) await addFile(fields, filePath);
  requireFields(operation, fields);

  const route = operation.path.replace(/\{(\w+)\}/g, (_whole, key) => encodeURIComponent(flat[key] as string));
  const path = route + queryOf(operation, fields, config);
  if (!operation.body) return { path, shown: {} };
  if (operation.upload === 'multipart') return { path, ...(await multipart(fields)) };
  return {
    path,
    body: Buffer.from(stringifyJson(fields)),
    contentType: 'application/json',
    shown: shownFields(fields),
  };
}

function defined(entries: [string, Json | undefined][]): JsonObject {
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * Gumloop checks a team's key against `team_id` in the query, so that goes with every request, whatever its method.
 * The routes of flows are older, and take the team as their field `project_id`.
 */
function queryOf(operation: HostedOperation, fields: JsonObject, { team_id }: AccountConfig): string {
  const team = operation.fields.project_id ? {} : defined([['team_id', team_id]]);
  const values = Object.entries({ ...team, ...(operation.method === 'GET' && fields) });
  const query = new URLSearchParams(values.map(([key, value]): [string, string] => [key, asText(value)]));
  return query.size > 0 ? `?${query}` : '';
}

function identityFor({ fields, method }: HostedOperation, config: AccountConfig): JsonObject {
  // In a PATCH body, a team id would move the object to that team, so we never fill it in.
  if (method === 'PATCH') return {};
  return defined(Object.entries(IDENTITY).map(([key, setting]) => [key, fields[key] && config[setting]]));
}

function requireFields({ name, fields, needs = [] }: HostedOperation, given: JsonObject): void {
  const required = Object.keys(fields).filter((key) => fields[key]?.isRequired);
  const missing = [...required.map((key) => [key]), ...needs].find((keys) =>
    keys.every((key) => given[key] === undefined),
  );
  if (!missing) return;
  const next = missing.includes('user_id') ? "Pass it, or set the account's user_id." : 'Pass it.';
  throw new Fault('invalid_request', `${name} needs ${missing.join(' or ')}. ${next}`);
}

async function addFile(fields: JsonObject, path: string): Promise<void> {
  if (fields.file_content !== undefined) throw conflictingArguments(['file_path', 'file_content']);
  fields.file_name ??= basename(path);
  fields.file_content = (await readRegularFile(path, 'file_path', BASE64_FILE_BYTES)).toString('base64');
}

async function multipart({ files, ...others }: JsonObject): Promise<Omit<GumloopRequest, 'path'>> {
  const form = new FormData();
  const shown: string[] = [];
  let size = 0;
  for (const path of files as string[]) {
    const bytes = await readRegularFile(path, 'The file', MULTIPART_BYTES);
    size += bytes.length;
    if (size > MULTIPART_BYTES) {
      throw new Fault(
        'too_large',
        `The files are over the limit of ${megabytes(MULTIPART_BYTES)} together. Send fewer at a time.`,
      );
    }
    form.append('files', new Blob([bytes]), basename(path));
    shown.push(`${path} (${fingerprint(bytes)})`);
  }
  for (const [key, value] of Object.entries(others)) form.append(key, asText(value));
  const encoded = new Response(form);
  const contentType = encoded.headers.get('content-type') ?? undefined;
  return { body: Buffer.from(await encoded.arrayBuffer()), contentType, shown: { ...others, files: shown } };
}

function shownFields(fields: JsonObject): JsonObject {
  const shown = { ...fields };
  if (typeof fields.file_content === 'string')
    shown.file_content = fingerprint(Buffer.from(fields.file_content, 'base64'));
  if (fields.cookies) shown.cookies = fingerprint(Buffer.from(stringifyJson(fields.cookies)));
  if (Array.isArray(fields.files)) shown.files = fields.files.map((file) => shownFields(file as JsonObject));
  return shown;
}

function fingerprint(bytes: Buffer): string {
  return `${bytes.length} bytes, sha256 ${createHash('sha256').update(bytes).digest('hex').slice(0, 16)}`;
}
