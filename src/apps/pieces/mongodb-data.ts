/** MongoDB reads a key that begins with `$` as an operator, and in an expression such text as the value of a field. */
import { Fault } from '../../core/fault.ts';
import { type Json, quote } from '../../core/json.ts';
import type { Insertion, KeepAsData } from '../app.ts';

const JAVASCRIPT = /(^| )(\$where|\$function body|\$accumulator (init|accumulate|merge|finalize))$/;

export const keepMongodbData: KeepAsData = ({ value, path }) => {
  requireData(value, path);
  return value;
};

function requireData(value: Json, path: Insertion['path']): void {
  if (path.includes('$literal') && isExpression(path)) return;
  if (JAVASCRIPT.test(path.join(' ')))
    throw refusal(path, value, 'run as JavaScript. Pass it in the args of $function');
  if (typeof value === 'string' && value.startsWith('$') && isExpression(path))
    throw refusal(path, value, 'read as a field. Put the template under $literal');
  if (value === null && isFilter(path))
    throw refusal(path, value, 'find in every document that lacks the field. Write null in the step itself');
  if (typeof value !== 'object' || value === null) return;
  for (const [key, item] of Object.entries(value)) {
    if (key.startsWith('$')) throw refusal(path, value, 'read as an operator. Write operators in the step itself');
    requireData(item ?? null, [...path, Array.isArray(value) ? Number(key) : key]);
  }
}

function isFilter(path: Insertion['path']): boolean {
  return path[0] === 'query' || path[0] === 'filter' || path.includes('$match');
}

/** A filter holds plain values, except under `$expr`. A projection and the other stages of a pipeline hold expressions. */
function isExpression(path: Insertion['path']): boolean {
  const [property, first] = path;
  const holdsExpressions = property === 'projection' || typeof first === 'number';
  return path.includes('$expr') || (holdsExpressions && !path.includes('$match'));
}

function refusal(path: Insertion['path'], value: Json, cause: string): Fault {
  return new Fault(
    'invalid_parameters',
    `${path.join('.')} got ${quote(value)} from a template, which MongoDB would ${cause}, or end the template with "| raw" if you trust it.`,
  );
}
