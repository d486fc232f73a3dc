/**
 * MySQL's piece pastes its values into the statement. It writes an object as `key` = value and a list as several values,
 * and MySQL finds the number 0 equal to any text that does not begin with a digit. So what a template inserts is checked here.
 */
import { Fault } from '../../core/fault.ts';
import { isObject, type Json, quote } from '../../core/json.ts';
import type { Insertion, KeepAsData } from '../app.ts';

interface Placeholder {
  /** It is stored in a column, or counts rows. Text would not do for a BIT column or a LIMIT. */
  keepsType?: boolean;
  takesList?: boolean;
  /** The piece fills it in all the same, where the value's own quotes would end the author's. */
  isQuoted?: boolean;
}

/** A pair of brackets, or the statement around them all. */
interface Level {
  clause?: string;
  holds?: 'choices' | 'row';
}

const TOKEN = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?:#|--\s)[^\n]*|\/\*.*?\*\/|(?:`[^`]*`|[\w$@.])+|\?+|\S/gs;
const COMMENT = /^(#|--|\/\*)/;
/** The driver passes over three or more question marks. Two stand for a name. */
const MARK = /(?<!\?)\?\??(?!\?)/g;
const CLAUSE = /^(SELECT|FROM|WHERE|ON|HAVING|SET|UPDATE|VALUES|ORDER|LIMIT|RETURNING)$/;

export const keepArgumentAsData: KeepAsData = (insertion, { query, condition }) => {
  const placeholders = placeholdersOf(String(query ?? condition ?? ''));
  const keep = (value: Json, path: Insertion['path']): Json => {
    const placeholder = placeholders[Number(path[1])] ?? {};
    if (placeholder.isQuoted)
      throw refusal(path, value, "its ? is inside quotes or a comment. Write it bare, as in CONCAT('%', ?, '%').");
    if (Array.isArray(value) && placeholder.takesList) return value.map((item) => keep(item ?? null, path));
    requireSingle(value, path);
    if (placeholder.keepsType || value === null) return value;
    return String(typeof value === 'boolean' ? Number(value) : value);
  };
  const { value, path } = insertion;
  if (path.length > 1) return keep(value, path);
  return (Array.isArray(value) ? value : [value]).map((item, index) => keep(item ?? null, [...path, index]));
};

/** For the columns of a row to write. */
export const keepColumnAsData: KeepAsData = ({ value, path }) => {
  if (path.length > 1) requireSingle(value, path);
  else if (typeof value === 'object') {
    for (const [name, item] of Object.entries(value ?? {})) requireSingle(item ?? null, [...path, name]);
  }
  return value;
};

function requireSingle(value: Json, path: Insertion['path']): void {
  if (!isObject(value) && !Array.isArray(value)) return;
  const advice = 'End the template with "| json" to pass it as text, or with "| raw" if you trust it.';
  throw refusal(path, value, `MySQL's piece would read that as SQL. ${advice}`);
}

function refusal(path: Insertion['path'], value: Json, cause: string): Fault {
  return new Fault('invalid_parameters', `${path.join('.')} got ${quote(value)} from a template, and ${cause}`);
}

function placeholdersOf(sql: string): Placeholder[] {
  const placeholders: Placeholder[] = [];
  const tokens = sql.toUpperCase().match(TOKEN) ?? [];
  const outer: Level[] = [];
  let level: Level = {};
  /** The tokens so far without comments, the latest first. */
  const before: string[] = [];
  for (const [index, token] of tokens.entries()) {
    const [previous = ''] = before;
    if (token === '?') placeholders.push(placeholderAt(level, before, tokens[index + 1]));
    else if (token === '??') placeholders.push({ takesList: true });
    else if (token === '(') {
      outer.push(level);
      const isRow = level.clause === 'VALUES' && (previous === 'VALUES' || previous === ',');
      level = { holds: previous === 'IN' ? 'choices' : isRow ? 'row' : undefined };
    } else if (token === ')') level = outer.pop() ?? level;
    // After "=", VALUES is the function of ON DUPLICATE KEY UPDATE.
    else if (CLAUSE.test(token) && previous !== '=') level.clause = token;
    else placeholders.push(...Array.from(token.matchAll(MARK), () => ({ isQuoted: true })));
    if (!COMMENT.test(token)) before.unshift(token);
  }
  return placeholders;
}

function placeholderAt({ clause, holds }: Level, [previous = '', , third = '']: string[], next?: string): Placeholder {
  const isAssigned = (clause === 'SET' || clause === 'UPDATE') && previous === '=' && [clause, ','].includes(third);
  const isInRow = previous === 'VALUES' || (holds === 'row' && !clause && (previous === '(' || previous === ','));
  const isCount = clause === 'LIMIT' || ['OFFSET', 'FIRST', 'NEXT'].includes(previous);
  return {
    keepsType: isAssigned || isInRow || isCount,
    takesList: previous === 'VALUES' || (holds !== undefined && previous === '(' && next === ')'),
  };
}
