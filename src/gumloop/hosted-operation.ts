import { z } from 'zod';
import { confirm, jsonObject, type Operation, waitSeconds } from '../catalogue/operation.ts';

/** Field name → type. A name that ends in `!` is required. */
export type Fields = Record<string, z.ZodType>;

interface Traits {
  /** A POST that changes nothing and is not billed. */
  isRead?: true;
  /** It takes body fields beyond those listed. */
  isOpen?: true;
  /** Served by the streaming host. */
  isStreamHost?: true;
  /** Its reply is a file, a signed link or an export, and goes to `output_file`. */
  isDownload?: true;
  /** Its reply holds a session, which `wait_seconds` can follow. */
  waits?: true;
  /** `base64`: `file_path` stands for `file_content`. `multipart`: `files` are paths, sent as parts. */
  upload?: 'base64' | 'multipart';
  /** Each list needs one of its fields. */
  needs?: string[][];
  /** For a write: the read that tells whether it took effect. */
  check?: string;
}

/** Method and path, what it does, the fields of its query (for a GET) or body, and any special handling. */
export type Row = [route: string, description: string, fields?: Fields, traits?: Traits];

export interface HostedOperation extends Operation, Traits {
  readonly method: string;
  readonly path: string;
  readonly pathKeys: readonly string[];
  /** The fields of the query or the body. Arguments that only this client reads are left out. */
  readonly fields: Readonly<Record<string, { isRequired: boolean }>>;
}

/** The fields that are filled in from the account's settings when a call omits them. */
export const IDENTITY = { user_id: 'user_id', team_id: 'team_id', project_id: 'team_id' } as const;

function shapeOf(fields: Fields, isOptional = (_key: string): boolean => false): Fields {
  const entries = Object.entries(fields).map(([marked, type]) => {
    const key = marked.replace('!', '');
    return [key, marked.endsWith('!') && !isOptional(key) ? type : type.optional()];
  });
  return Object.fromEntries(entries);
}

/** A nested object. Unknown fields are allowed, since Gumloop may have added some. */
export function object(fields: Fields): z.ZodObject {
  return z.looseObject(shapeOf(fields));
}

export function closedObject(fields: Fields): z.ZodObject {
  return z.strictObject(shapeOf(fields));
}

export function hostedOperation(name: string, [route, text, fields = {}, traits = {}]: Row): HostedOperation {
  const [method = '', path = ''] = route.split(' ');
  const pathKeys = [...path.matchAll(/\{(\w+)\}/g)].map(([, key = '']) => key);
  const isRead = method === 'GET' || traits.isRead === true;
  const hasBody = method !== 'GET' && (Object.keys(fields).length > 0 || traits.isOpen === true);
  const own = shapeOf(fields, (key) => key in IDENTITY || (traits.upload === 'base64' && key.startsWith('file_')));
  const shape: Fields = {
    // A path segment of dots would lead to another route.
    ...Object.fromEntries(pathKeys.map((key) => [key, z.string().regex(/[^.]/, 'expected an id')])),
    ...own,
    ...(traits.upload === 'base64' && {
      file_path: z.string().min(1).optional().describe('A local file of at most 3 MB, instead of file_content.'),
    }),
    ...(traits.waits && { wait_seconds: waitSeconds.describe('How long to wait for it to end or pause. Default 0.') }),
    ...(hasBody && { payload: jsonObject.optional() }),
    ...(!isRead && { confirm }),
  };
  const notes = [
    ...(traits.needs ?? []).map((keys) => `Needs ${keys.join(' or ')}.`),
    traits.isDownload && 'Needs output_file, where the reply is saved.',
    !isRead && 'Needs confirm. Never repeat it when its outcome is unknown.',
  ];
  return {
    ...traits,
    name,
    title: name.replaceAll('_', ' ').replace(/^./, (first) => first.toUpperCase()),
    description: [`Gumloop accounts: ${text}`, ...notes].filter(Boolean).join(' '),
    input: traits.isOpen ? z.looseObject(shape) : z.strictObject(shape),
    scope: name === 'resolve_session_approvals' ? 'approve' : isRead ? 'read' : 'run',
    class: isRead ? 'read' : 'write',
    confirm: isRead ? undefined : 'person',
    hints: { destructive: !isRead, openWorld: true },
    body: hasBody ? Object.keys(own) : undefined,
    method,
    path,
    pathKeys,
    fields: Object.fromEntries(Object.keys(own).map((key) => [key, { isRequired: `${key}!` in fields }])),
  };
}
