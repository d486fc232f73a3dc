import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import ExcelJS from 'exceljs';
import fc from 'fast-check';
import { strFromU8, unzipSync } from 'fflate';
import { expect, onTestFinished, test, vi } from 'vitest';
import { JOBS } from '../../src/apps/builtin/files/jobs.ts';
import { closeFile } from '../../src/apps/builtin/files/open-tables.ts';
import { TrackedFile } from '../../src/apps/builtin/files/tracked-file.ts';
import { Workbook } from '../../src/apps/builtin/files/xlsx.ts';
import { scratch } from '../support/server.ts';

const SEED = 20270102;

const LOOKALIKES = [
  ...[
    '007',
    '01234',
    '0',
    '42',
    '-5',
    '+4930123',
    '1.1',
    '1.10',
    '1.250',
    '1,250',
    '1,5',
    '-1,5',
    '1.234,5',
    '1,234.50',
    '1 234',
  ],
  ...[
    '(7)',
    '7-',
    '1e+5',
    '12E3',
    '１２',
    '1.2.3',
    '192.168.100.200',
    '555.123.456',
    '9007199254740993',
    '2024',
    '50%',
  ],
  ...[
    '2024-03-25',
    '2024-03-25 10:00',
    '01/02/2024',
    '25/03/2024',
    '3/25/24',
    '25.03.2024',
    'March 5, 2024',
    '5 Mar 24',
  ],
  ...[
    'true',
    'FALSE',
    'n/a',
    'null',
    '-',
    'kg',
    '(EUR)',
    'Total',
    'TOTAL:',
    'Total sales',
    'Source: the shop',
    '# note',
  ],
  ...['=1+1', '=SUM(A1:A9)', '@a', "'=b", "'5", "'1,5", "'95", "'", '```', 'sep=;', 'name', 'city', '_x0041_', '<&>'],
  ...[
    'Call Bo; then Cy',
    'Doe, Jane',
    'a|b',
    'a\tb',
    'one two three four five six',
    'Zoe\u0308',
    '日本',
    '😀',
    '\ufeff',
  ],
];
const PIECES = [
  ',',
  ';',
  '\t',
  '|',
  '"',
  '""',
  "'",
  '\n',
  '\r\n',
  '\r',
  ' ',
  '\u00a0',
  '.',
  '/',
  '=',
  '0',
  '1',
  '250',
  'x',
];

const lookalike = fc.constantFrom(...LOOKALIKES);
const text = fc.oneof(
  lookalike,
  fc.array(fc.oneof(fc.constantFrom(...PIECES), lookalike), { minLength: 1, maxLength: 4 }).map((all) => all.join('')),
  fc.string({ unit: fc.constantFrom(...PIECES), minLength: 1 }),
  fc.string({ minLength: 1 }),
);
const number = fc.oneof(
  fc.constantFrom(0, 3, -7, 1.125, 1.5, 1234.567, 2024, 0.1 + 0.2, 1e21, 1.5e-7, 9007199254740993n),
  fc.double({ noNaN: true, min: -1e6, max: 1e6 }).map((each) => each + 0),
);
const value = fc.oneof(
  { weight: 6, arbitrary: text },
  { weight: 2, arbitrary: number },
  fc.boolean(),
  fc.constant(null),
);

/** Columns as they are found in files of each locale. */
const COLUMNS = {
  name: ['Ann', 'Bo Li', 'Doe, J'],
  city: ['Oslo', null, 'Rome'],
  count: [1, 2, 3],
  zip: ['01234', '10115', '80331'],
  code: ['A1', '12', 'B2'],
  version: ['1.9', '1.10', '2'],
  flag: [true, false, true],
  empty: [null, null, null],
  day: [new Date('2024-03-25'), new Date('2024-01-02'), null],
  amount: [1234.5, 'n/a', 1.125],
};
const LOCALES = {
  iso: { day: (iso) => iso, amount: String },
  us: { day: (iso) => iso.replace(/(.+)-(.+)-(.+)/, '$2/$3/$1'), amount: (n) => n.toLocaleString('en-US') },
  german: { day: (iso) => iso.split('-').reverse().join('.'), amount: (n) => n.toLocaleString('de-DE') },
};

const table = fc.record({
  names: fc.shuffledSubarray(Object.keys(COLUMNS), { minLength: 1, maxLength: 4 }),
  // In a short file, a new row is among those that decide where the header is.
  length: fc.constantFrom(0, 0, 1, 2, 3, 3, 2, 1, 3, 120),
  hasTitle: fc.boolean(),
  appended: fc.array(fc.array(value, { minLength: 4, maxLength: 4 }), { minLength: 1, maxLength: 5 }),
});

function rowsOf({ names, length, hasTitle }) {
  const rows = Array.from({ length }, (_, row) => names.map((name) => COLUMNS[name][row % 3]));
  return [...(hasTitle && names.length > 1 ? [['Orders'], []] : []), names, ...rows];
}

/**
 * A value reads back exactly, with two exceptions that the manual names. A number or boolean may come back as its own
 * text from a column of something else, and text that spells what its column holds may come back as that.
 */
function expectAsGiven(read, given, kind, mayLoseType) {
  if (read === given) return;
  if (typeof given !== 'string') return expect(String(read)).toBe(String(given));
  if (mayLoseType && String(read) === given) return;
  const digits = given.match(/\d+/g)?.map(Number);
  const spelled = {
    number: () =>
      [given.replaceAll(',', ''), given.replaceAll('.', '').replace(',', '.')].map(Number).includes(Number(read)),
    boolean: () => read === (given.toLowerCase() === 'true'),
    date: () =>
      read.match(/\d+/g).every((part) => [0, ...digits, ...digits.map((n) => n + 2000)].includes(Number(part))),
  };
  expect(spelled[kind]?.(), `${JSON.stringify(given)} came back as ${read} from a column of ${kind}`).toBe(true);
}

function appendOne(request, fields) {
  const [{ row, fault }] = JOBS.append({ ...request, rows: [fields] });
  if (fault) throw Object.assign(new Error(fault.message), fault);
  return { row };
}

/** Reads what is on the disk, and checks that the table that is kept in memory says the same. */
function readAnew(request) {
  const copy = { ...request, path: `${request.path}.copy` };
  writeFileSync(copy.path, readFileSync(request.path));
  closeFile(copy);
  const result = JOBS.read(copy);
  expect(JOBS.read(request)).toEqual(result);
  return result;
}

/** Appends each row, and gives those that were added. */
function appendAll(request, { names, appended }, { mayLoseType = false, tally }) {
  return appended.flatMap((values) => {
    const fields = Object.fromEntries(names.map((name, index) => [name, values[index]]));
    if (Object.values(fields).every((each) => String(each ?? '').trim() === '')) return [];
    const [before, columns, bytes] = [JOBS.read(request), JOBS.columns(request), readFileSync(request.path)];
    tally.tried++;
    let row;
    try {
      ({ row } = appendOne(request, fields));
    } catch (error) {
      expect(error.message).toMatch(/would be misread/);
      expect(readFileSync(request.path)).toEqual(bytes);
      tally.refused.push(fields);
      return [];
    }
    expect(readAnew(request)).toEqual({ ...before, rows: [...before.rows, row], total: before.total + 1 });
    for (const { name, kind } of columns) expectAsGiven(row[name], fields[name], kind, mayLoseType);
    return [fields];
  });
}

/** Appends to CSV files of every dialect, and tells how many rows were tried and which were refused. */
function appendToCsvFiles({ quoted, numRuns }) {
  const path = join(scratch(), 'file.csv');
  const dialect = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t', '|'),
    record_delimiter: fc.constantFrom('\n', '\r\n', '\r'),
    endings: fc.constantFrom(0, 1, 1, 2),
    encoding: fc.constantFrom(['', 'utf8'], ['\ufeff', 'utf8'], ['\ufeff', 'utf16le']),
    locale: fc.constantFrom(...Object.values(LOCALES)),
  });
  const tally = { tried: 0, refused: [] };
  const property = fc.property(table, dialect, (sample, { endings, encoding: [mark, encoding], locale, ...marks }) => {
    const cast = {
      date: (day) => locale.day(day.toISOString().slice(0, 10)),
      number: locale.amount,
      boolean: String,
    };
    const content = stringify(rowsOf(sample), { ...marks, quoted, cast, eof: false, quoted_match: /, / });
    writeFileSync(path, mark + content + marks.record_delimiter.repeat(endings), encoding);
    const original = readFileSync(path);
    // A single column of 1,5 and 2,5 could also be two columns under a title.
    const request = { path, isWorkbook: false, options: sample.names.join() === 'amount' ? { headerRow: 1 } : {} };
    const added = appendAll(request, sample, { mayLoseType: quoted, tally });

    // Another program finds the same text, but for an apostrophe in front.
    const bytes = readFileSync(path);
    expect(bytes.subarray(0, original.length)).toEqual(original);
    const delimiter = sample.names.length > 1 ? marks.delimiter : '\0';
    const records = parse(bytes.subarray(original.length).toString(encoding), { delimiter, skip_empty_lines: true });
    expect(records).toHaveLength(added.length);
    for (const [row, fields] of added.entries()) {
      for (const [column, given] of Object.values(fields).entries()) {
        if (typeof given !== 'string' || /^-?[\d.]+(e.*)?$/.test(given)) continue;
        expect([given, `'${given}`]).toContain(records[row][column]);
        if (!/^-[\d.,]+$/.test(given)) expect(records[row][column]).not.toMatch(/^\s*[=+\-@]/);
      }
    }
  });
  fc.assert(property, { seed: SEED, numRuns });
  return tally;
}

test('whatever is appended to a CSV file reads back as given, and changes no other reading', () => {
  expect(appendToCsvFiles({ quoted: false, numRuns: 500 }).refused).toEqual([]);
}, 120_000);

test('in a CSV file that quotes every field, a row that cannot be marked as text is refused rather than misread', () => {
  const { tried, refused } = appendToCsvFiles({ quoted: true, numRuns: 150 });
  expect(refused.length).toBeLessThan(tried / 10);
}, 120_000);

/** What another program may do to a file between two appends. */
const OUTSIDE_CHANGES = {
  'repeats the last line': (path, text) => appendFileSync(path, /[^\n]*\n*$/.exec(text)[0]),
  'adds a code': (path) => appendFileSync(path, '01234\n'),
  'adds an empty line': (path) => appendFileSync(path, '\n'),
  'adds a footer': (path) => appendFileSync(path, '\nSource: the shop\n'),
  'takes off the last line': (path, text) => writeFileSync(path, text.replace(/\n[^\n]*\n*$/, '')),
  'keeps the size': (path, text) => writeFileSync(path, text.replace(/\d(?=\d)/, '0')),
  'renames another file over it': (path, text) => {
    writeFileSync(`${path}.new`, text.replaceAll('.', ','));
    renameSync(`${path}.new`, path);
  },
};

function outcomeOf(work) {
  try {
    return work();
  } catch ({ code, message }) {
    return { code, message };
  }
}

test('a series of appends does what each would do to a file that is read anew, whatever changes in between', () => {
  const folder = scratch();
  const step = fc.record({
    change: fc.oneof({ weight: 3, arbitrary: fc.constant(null) }, fc.constantFrom(...Object.keys(OUTSIDE_CHANGES))),
    values: fc.array(fc.oneof(value, fc.constantFrom(null, 1, 2, 3, 'Total', 'Ann')), { minLength: 4, maxLength: 4 }),
  });
  const dialect = fc.record({ delimiter: fc.constantFrom(',', ';'), quoted: fc.boolean() });
  const steps = fc.array(step, { minLength: 4, maxLength: 10 });
  let copies = 0;
  let added = 0;
  const property = fc.property(
    table,
    fc.constantFrom(0, 1, 3, 28, 40),
    dialect,
    steps,
    (sample, length, marks, all) => {
      const request = { path: join(folder, 'file.csv'), isWorkbook: false, options: {} };
      const cast = { date: (day) => LOCALES.us.day(day.toISOString().slice(0, 10)), boolean: String };
      writeFileSync(request.path, stringify(rowsOf({ ...sample, length }), { ...marks, cast }));
      for (const { change, values } of all) {
        if (change) OUTSIDE_CHANGES[change](request.path, readFileSync(request.path, 'utf8'));
        const fields = Object.fromEntries(sample.names.map((name, index) => [name, values[index]]));
        // Nothing is known about a file with a new name.
        const copy = { ...request, path: join(folder, `${copies++}.csv`) };
        writeFileSync(copy.path, readFileSync(request.path));
        const before = outcomeOf(() => JOBS.read(copy));
        const outcome = outcomeOf(() => appendOne(request, fields));
        expect(outcome).toEqual(outcomeOf(() => appendOne(copy, fields)));
        expect(readFileSync(request.path, 'utf8')).toBe(readFileSync(copy.path, 'utf8'));
        if (!outcome.row || !before.rows) continue;
        added++;
        expect(readAnew(request)).toEqual({ ...before, rows: [...before.rows, outcome.row], total: before.total + 1 });
      }
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 150 });
  expect(added).toBeGreaterThan(copies / 2);
}, 120_000);

test('appends to long files read each of them once, and again only after something else has changed it', () => {
  const reads = vi.spyOn(TrackedFile, 'read');
  onTestFinished(() => reads.mockRestore());
  const content = `name,zip\n${'Ann Lee of Oslo,10115\n'.repeat(5_000)}`;
  const paths = ['a.csv', 'b.csv'].map((name) => join(scratch(), name));
  const append = (path, zip) => appendOne({ path, isWorkbook: false, options: {} }, { name: 'Bo', zip }).row.zip;
  for (const path of paths) writeFileSync(path, content);
  for (const path of [...paths, ...paths])
    expect([append(path, '80331'), append(path, '01234')]).toEqual([80331, '01234']);
  expect(() => append(paths[0], '\0')).toThrow('holds a NUL');
  expect(reads).toHaveBeenCalledTimes(2);

  // One code near the end makes the column text, and leaves the file's size as it was.
  writeFileSync(paths[0], readFileSync(paths[0], 'utf8').replace('Bo,80331', 'Bo,00331'));
  expect(append(paths[0], '80331')).toBe('80331');
  expect(reads).toHaveBeenCalledTimes(3);
});

test('whatever is appended to a workbook reads back as given, and changes no other reading', async () => {
  const path = join(scratch(), 'file.xlsx');
  const formats = fc.array(fc.constantFrom(undefined, undefined, '@', '00000', '0.00', 'dd.mm.yyyy', 'h:mm'), {
    minLength: 4,
    maxLength: 4,
  });
  const tally = { tried: 0, refused: [] };
  const property = fc.asyncProperty(table, formats, async (sample, numFmts) => {
    const book = new ExcelJS.Workbook();
    const sheet = book.addWorksheet('Orders');
    sheet.addRows(rowsOf(sample));
    for (const column of sample.names.keys()) sheet.getColumn(column + 1).numFmt = numFmts[column];
    await book.xlsx.writeFile(path);
    const request = { path, isWorkbook: true, options: {} };
    const added = appendAll(request, sample, { tally });

    // Another program finds every row, and no formula.
    const reread = (await new ExcelJS.Workbook().xlsx.readFile(path)).worksheets[0];
    expect(reread.actualRowCount).toBe(sheet.actualRowCount + added.length);
    reread.eachRow((row) => row.eachCell((cell) => expect(cell.formula).toBeUndefined()));
  });
  await fc.assert(property, { seed: SEED, numRuns: 100 });
  expect(tally.refused).toEqual([]);
}, 120_000);

test('pages of a CSV file are read from one parse, until the file changes', () => {
  const reads = vi.spyOn(TrackedFile, 'read');
  onTestFinished(() => reads.mockRestore());
  const request = { path: join(scratch(), 'a.csv'), isWorkbook: false, options: { language: 2 } };
  const content = `n\n${Array.from({ length: 20_000 }, (_, n) => `${n}\n`).join('')}`;
  writeFileSync(request.path, content);
  for (const n of [0, 7_000, 19_999]) expect(JOBS.read({ ...request, offset: n, limit: 1 }).rows).toEqual([{ n }]);
  appendOne(request, { n: 5 });
  expect(JOBS.read({ ...request, offset: 20_000 }).rows).toEqual([{ n: 5 }]);
  expect(reads).toHaveBeenCalledTimes(1);
  for (const n of [11_111, 22_222]) {
    writeFileSync(request.path, content.replace('19999', n));
    expect(JOBS.read({ ...request, offset: 19_999 }).rows).toEqual([{ n }]);
  }
});

test('appends and pages on two long sheets parse each once, and leave a sound archive', async () => {
  const book = new ExcelJS.Workbook();
  const rows = Array.from({ length: 1_000 }, (_, n) => [n, `née ${n} 😀`]);
  for (const name of ['A', 'B']) book.addWorksheet(name).addRows([['n', 'name'], ...rows]);
  book.getWorksheet('A').autoFilter = 'A1:B1001';
  // The new rows of B replace these, and then pass them.
  for (let row = 1_002; row < 1_500; row += 2) book.getWorksheet('B').getCell(row, 1).font = { bold: true };
  const path = join(scratch(), 'a.xlsx');
  await book.xlsx.writeFile(path);
  const parses = vi.spyOn(Workbook.prototype, 'grid');
  onTestFinished(() => parses.mockRestore());
  const [a, b] = ['A', 'B'].map((sheet) => ({ path, isWorkbook: true, options: { sheet } }));
  for (let start = 1_000; start < 1_600; start += 100) {
    const added = Array.from({ length: 100 }, (_, at) => ({ n: start + at, name: `née ${start + at} 😀` }));
    for (const request of [a, b]) {
      const [refused, ...outcomes] = JOBS.append({ ...request, rows: [{ unknown: 1 }, ...added] });
      expect([refused.fault.code, outcomes]).toEqual(['invalid_parameters', added.map((row) => ({ row }))]);
      expect(JOBS.read({ ...request, offset: start }).rows).toEqual(added);
    }
  }
  expect(parses).toHaveBeenCalledTimes(2);

  // Another way of reading a sheet sees the rows that are added through this one, and the other way round.
  const other = { ...a, options: { sheet: 'A', headerRow: 1 } };
  for (const request of [a, other]) expect(() => appendOne(request, { name: 'x'.repeat(40_000) })).toThrow('Shorten');
  for (const [at, request] of [a, other, a].entries()) appendOne(request, { n: 1_600 + at });
  expect([readAnew(other).total, readAnew(b).total]).toEqual([1_603, 1_600]);

  const bytes = readFileSync(path);
  const parts = unzipSync(bytes);
  expect(strFromU8(parts['xl/worksheets/sheet1.xml']).match(/ref="A1:B1604"/g)).toHaveLength(2);
  for (const part of Object.values(parts))
    expect(bytes.includes(Buffer.from(Uint32Array.of(crc32(part)).buffer))).toBe(true);
  const sheet = (await new ExcelJS.Workbook().xlsx.readFile(path)).getWorksheet('B');
  expect(sheet.getColumn(1).values.slice(2)).toEqual(Array.from({ length: 1_600 }, (_, n) => n));
});
