import type { FaultBody } from '../../core/fault.ts';
import type { JsonObject } from '../../core/json.ts';

const TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
};

/** A fault in Gumloop's envelope, which always has a `type` and `details`. */
export function errorBody({ code, message, details = {} }: FaultBody, status: number): JsonObject {
  const type = status >= 500 ? 'api_error' : (TYPES[status] ?? 'invalid_request_error');
  return { error: { code, message, type, details } };
}
