import type { Field } from '../app.ts';

/**
 * Where a field's value goes in the request. `property` is one property of the body, and `body` is the whole body or
 * its remaining properties.
 */
export type InputLocation = 'path' | 'query' | 'header' | 'cookie' | 'property' | 'body' | 'contentType';

export const JSON_PATCH = 'json-patch+json';

export interface ApiInput {
  field: Field;
  place: InputLocation;
  /** The name in the request. The field's key is the same, unless two inputs share the name. */
  name: string;
  /** OpenAPI's `style`, or `tabDelimited` for Swagger's `tsv`, or `json` for a value that is sent as JSON text. */
  style?: string;
  explode?: boolean;
  /** Takes a data URL or a list of them, and is sent as their bytes. */
  isFile?: boolean;
  /** A date and time. RFC 3339 requires seconds and a time zone, so they are added if missing. */
  isInstant?: boolean;
}

export interface RequestBody {
  /**
   * The preferred one of the described media types, which may be a wildcard. The operation's fields come from its
   * schema.
   */
  mediaType: string;
  /** Other types that the same fields can be sent as, best first. */
  alternatives?: string[];
  required: boolean;
}

export interface ApiOperation {
  method: string;
  path: string;
  /** Overrides the description's server for this operation. */
  server?: string;
  title: string;
  description: string;
  inputs: ApiInput[];
  body?: RequestBody;
}

export type SecurityScheme =
  | { type: 'apiKey'; setting: string; place: 'header' | 'query' | 'cookie'; name: string }
  | { type: 'bearer' | 'basic' }
  | { type: 'oauth'; authorizationUrl?: string; tokenUrl: string; scopes: string[] };

/** The part of a description that we store. */
export interface ApiDefinition {
  title: string;
  description: string;
  /** Absent if the description has no absolute server URL. A connection must then supply one. */
  server?: string;
  /**
   * Whether `server` may be a private address. It may not if the description was downloaded from a different host,
   * unless a connection names that server itself.
   */
  mayBePrivate: boolean;
  schemes: SecurityScheme[];
  /** It can be used without credentials. */
  isOpen: boolean;
  operations: Record<string, ApiOperation>;
}
