import { parseMediaType } from '../../core/media-types.ts';
import { isJsonLines } from '../builtin/http/text-body.ts';

/**
 * How to encode a body of this media type. Descriptions use many variants, such as `application/x-amz-json-1.1` and
 * `application/form-data`, so we match only the distinctive part of the name.
 */
export function bodyFormatOf(mediaType: string): 'json' | 'multipart' | 'form' | 'other' {
  const { type } = parseMediaType(mediaType);
  if (type.includes('json') && !isJsonLines(type)) return 'json';
  if (/form-data|^multipart\/.*urlencoded/.test(type)) return 'multipart';
  return type.includes('urlencoded') ? 'form' : 'other';
}

/** Whether an object or a list can be written as JSON text under this type. JSON is also valid YAML. */
export function takesJson(mediaType: string): boolean {
  return /json|yaml/i.test(mediaType);
}
