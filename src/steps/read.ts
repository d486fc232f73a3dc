import { z } from 'zod';
import { ENCODINGS, SEPARATORS } from '../apps/builtin/files/grid.ts';
import { countOf } from '../apps/builtin/rows.ts';
import { isFileLike } from '../core/files.ts';
import { labelled } from '../core/form-hints.ts';
import { asText, type JsonObject, quote } from '../core/json.ts';
import { readNumber } from '../core/numbers.ts';
import { documentJob, loadDocument, requireReadable } from '../documents/run-files.ts';
import { hasTemplate } from '../parameters/given.ts';
import { fileOfBytes, type OpenFile } from '../store/values/open-file.ts';
import { anyValue, shorthand } from '../workflows/schema.ts';
import { defineStep } from './define.ts';

const count = z.union([z.int().min(0), z.string().includes('{{')], 'expected a count of rows, or a template');

const forRows = { when: { as: ['rows'] }, advanced: true, literal: true };

const schema = z.strictObject({
  file: labelled(anyValue, 'File', { description: 'A file from the trigger or an earlier step.' }),
  as: labelled(z.enum(['text', 'rows', 'json']).default('text'), 'Read it as', { labels: { json: 'JSON' } }),
  sheet: labelled(z.union([z.string(), z.int()]).optional(), 'Sheet', { advanced: true }),
  table: labelled(z.int().min(1).optional(), 'Number of the table', forRows),
  headerRow: labelled(z.int().min(0).optional(), 'Row with the column names', {
    description: '0 if there is none.',
    ...forRows,
  }),
  decimalMark: labelled(z.enum(['.', ',']).optional(), 'Decimal mark', forRows),
  dateOrder: labelled(z.enum(['day_first', 'month_first']).optional(), 'Order in dates', forRows),
  separator: labelled(z.enum(SEPARATORS).optional(), 'Separator', forRows),
  encoding: labelled(z.enum(ENCODINGS).optional(), 'Encoding', { advanced: true }),
  raw: labelled(z.boolean().optional(), 'Keep cells as text', { control: 'checkbox', ...forRows }),
  dateColumns: labelled(z.array(labelled(z.string(), 'Column')).optional(), 'Columns with dates', forRows),
  limit: labelled(count.optional(), 'Most rows', forRows),
  offset: labelled(count.optional(), 'Rows to skip', forRows),
});

/** Gives a file's text, rows or JSON. Its options have the names of `readRows`' parameters, whose readers it shares. */
export const read = defineStep({
  key: 'read',
  label: 'Read a file',
  description: 'Take the text, rows or JSON out of a file.',
  icon: 'text',
  schema: {
    read: shorthand(schema, z.string(), (file: string) => ({ file })),
  },

  read: ({ read: { file, sheet, limit, offset, ...options } }, reader) => ({
    templates: reader.value({ file, sheet, limit, offset }, ['read']),
    options,
    file,
  }),

  check({ file }, { report }) {
    if (hasTemplate(file) || isFileLike(file) || isContent(file)) return;
    report(['read'], {
      code: 'invalid_value',
      message: `${quote(file)} is not a file that the run has.`,
      fix: 'Get it in an earlier step, with readFile of the app files or with an http request, and give it as a template.',
    });
  },

  versionChange: { isRepeatable: true },

  outputShape: ({ options }) =>
    ({ text: '', json: null, rows: { rows: [null], total: 1, skipped: [null], sheet: null } })[options.as],

  summary: ({ options }) => `Read a file as ${options.as}`,

  guardCheck: { isHarmlessToAdd: true },
  enforcesTimeout: true,

  async run({ templates, options }, context) {
    const { execution, path, step } = context;
    const given = (await context.fill(templates)) as JsonObject;
    const counted = (key: string): number | undefined =>
      countOf({ [key]: readNumber(given[key] ?? null) ?? given[key] ?? undefined }, key);
    const sheet = (given.sheet ?? null) === null ? undefined : asText(given.sheet);
    // In versions of languages 1 to 3 this step has always read files as language 4 does, and must keep doing so.
    const language = Math.max(context.frame.version.language, 4);
    const request = { ...options, sheet, language, limit: counted('limit'), offset: counted('offset') };
    const file = isContent(given.file)
      ? fileOfText(given.file)
      : await execution.files.open(given.file ?? null, 'file');
    requireReadable(file);
    context.releaseMemory();
    const release = await execution.reserve(path, file.size);
    try {
      const document = await loadDocument(file);
      return await documentJob(
        execution,
        'read',
        { document, request },
        { filename: file.filename, timeoutMs: step.timeoutMs },
      );
    } finally {
      release();
    }
  },

  async replay(body, context, replay) {
    return replay.computation(context, [await context.fill(body.templates), body.options]);
  },
});

/** A webhook and the http app give a CSV file or a web page as text. No path or URL looks like this. */
function isContent(value: unknown): value is string {
  return typeof value === 'string' && /^\s*[<[{]|[^\r\n][\r\n]/.test(value) && !isFileLike(value);
}

function fileOfText(text: string): OpenFile {
  return fileOfBytes(Buffer.from(text), { filename: 'text', content_type: 'text/plain; charset=utf-8' });
}
