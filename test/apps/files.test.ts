import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import ExcelJS from 'exceljs';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { expect, onTestFinished, test } from 'vitest';
import { scratch, serverProcess } from '../support/server.ts';
import { connected } from './connected.ts';

const SHEET = 'xl/worksheets/sheet1.xml';

/** A connection that has picked one file. */
async function open(file, content, { server = undefined, folder = scratch() } = {}) {
  const path = join(folder, file);
  if (content !== undefined) writeFileSync(path, content, { mode: 0o640 });
  const app = await connected('files', { folder }, server);
  await app.call('pick_file', { connection: 'it', file });
  return {
    ...app,
    folder,
    path,
    read: (input = {}) => app.act('readRows', { file, ...input }),
    append: (fields, input = {}) => app.act('appendRow', { file, fields, ...input }),
  };
}

test.each(['csv', 'xlsx'])('appendRows adds all rows to a %s file, or none', async (ending) => {
  const content =
    ending === 'csv'
      ? 'Name;Price\nAda;1,5\n'
      : await workbook((sheet) =>
          sheet.addRows([
            ['Name', 'Price'],
            ['Ada', 1.5],
          ]),
        );
  const file = `orders.${ending}`;
  const app = await open(file, content);
  const rows = Array.from({ length: 300 }, (_, at) => ({ Name: `n${at}`, Price: at + 0.25 }));
  await expect(app.act('appendRows', { file, rows: rows.with(200, { Name: ' ' }) })).rejects.toThrow('Row 201: ');
  expect((await app.read()).total).toBe(1);
  expect(await app.act('appendRows', { file, rows })).toEqual({ written: 300 });
  expect((await app.read()).rows).toEqual([{ Name: 'Ada', Price: 1.5 }, ...rows]);
});

/** Made, and read back, by a library that shares no code with the app. */
async function workbook(fill) {
  const book = new ExcelJS.Workbook();
  fill(book.addWorksheet('Orders'), book);
  return Buffer.from(await book.xlsx.writeBuffer());
}

async function sheetIn(path) {
  return (await new ExcelJS.Workbook().xlsx.readFile(path)).worksheets[0];
}

function edited(bytes, edits) {
  const parts = unzipSync(bytes);
  for (const [name, edit] of Object.entries(edits)) parts[name] = strToU8(edit(parts[name] && strFromU8(parts[name])));
  return zipSync(parts);
}

test('only a picked file inside the folder can be reached, also at run time', async () => {
  const app = await open('a.csv', 'n\n1\n');
  const outside = join(scratch(), 'outside.csv');
  mkdirSync(join(app.folder, 'sub'));
  for (const path of [outside, ...['sub/B.CSV', 'notes.txt', '.hidden.csv'].map((name) => join(app.folder, name))]) {
    writeFileSync(path, 'secret\n1\n');
  }
  symlinkSync(outside, join(app.folder, 'link.csv'));
  const { items } = await app.call('list_pickable_files', { connection: 'it' });
  expect(items.map(({ id }) => id)).toEqual(['a.csv', 'sub/B.CSV']);
  for (const file of ['sub/B.CSV', 'link.csv', outside]) {
    await expect(app.read({ file })).rejects.toThrow('picked');
    await expect(app.direct('readRows', { file })).rejects.toThrow('picked');
  }
  expect((await app.read()).rows).toEqual([{ n: 1 }]);
  rmSync(app.path);
  symlinkSync(outside, app.path);
  await expect(app.read()).rejects.toThrow('leads somewhere other');
  const home = { app: 'files', name: 'home', settings: { folder: app.environment.COUNTERSIGN_HOME } };
  await expect(app.call('create_connection', home)).rejects.toThrow('own data folder');
});

test('a CSV append keeps the separator, line ends and decimal style, and a formula stays text', async () => {
  const before = '\ufeffTitel\r\n\r\nname;amount;zip\r\nZoë;1.234,5;10115';
  const app = await open('a.csv', before);
  const names = ['=1+1', '+49', '-x', '@a', "'=b", 'a,=b', 'two\nlines; "quoted"'];
  for (const name of names) await app.append({ name, amount: '-2.125', zip: '01234' });
  const written = ["'=1+1", "'+49", "'-x", "'@a", "''=b", '"a,=b"', '"two\nlines; ""quoted"""'];
  expect(readFileSync(app.path, 'utf8')).toBe(
    `${before}\r\n${written.map((name) => `${name};-2,125;"01234"\r\n`).join('')}`,
  );
  expect(await app.read({ offset: 1, limit: 7 })).toMatchObject({
    rows: names.map((name) => ({ name, amount: -2.125, zip: '01234' })),
    total: 8,
  });
  await expect(app.append({ nmae: 'x' })).rejects.toThrow('Did you mean "fields.name"');
});

test('a CSV append keeps the encoding, and never makes the file ambiguous', async () => {
  const app = await open('a.csv', Buffer.from('name;pr\xe9s\n', 'latin1'));
  const encoding = 'windows-1252';
  await app.append({ name: '€', prés: 1.125 }, { encoding });
  await expect(app.append({ name: '日' }, { encoding })).rejects.toThrow('cannot be written');
  expect(readFileSync(app.path, 'latin1')).toBe('name;pr\xe9s\n\x80;1,1250\n');

  const unmarked = await open('c.csv', 'größe\nZoë\n');
  await unmarked.append({ größe: 'é' }, { encoding });
  expect(readFileSync(unmarked.path, 'utf8')).toBe('größe\nZoë\né\n');
  await expect((await open('d.csv', 'name\n')).append({ name: 'Ã©' }, { encoding })).rejects.toThrow('like UTF-8');

  const wide = await open('b.csv', Buffer.from('\ufeffname\tn\r\n', 'utf16le'));
  await wide.append({ name: '日', n: 1 });
  expect(readFileSync(wide.path, 'utf16le')).toBe('\ufeffname\tn\r\n日\t1\r\n');
});

test('the data is found behind a sheet of notes, and a first sheet that could be either is not guessed at', async () => {
  const app = await open('a.xlsx', '');
  const behind = async (name, ...rows) => {
    const bytes = await workbook((first, book) => {
      Object.assign(first, { name }).addRows(rows);
      book.addWorksheet('Data').addRows([
        ['a', 'b'],
        [1, 2],
      ]);
    });
    writeFileSync(app.path, bytes);
    return (await app.read()).sheet;
  };
  expect(await behind('Read me', ['Orders'], ['Exported weekly'])).toBe('Data');
  expect(await behind('Sheet1', ['The orders are on the next sheet.'])).toBe('Data');
  expect(await behind('Sheet1', ['name', 'size'], ['Ann', 1])).toBe('Sheet1');
  await expect(behind('Names', ['name'], ['Ann'])).rejects.toThrow('Set sheet');
  await expect(behind('Info', ['Author', 'Ann'], ['Source', 'Shop'])).rejects.toThrow('Set sheet');
});

test("a workbook's cells are read as it shows them", async () => {
  const bytes = await workbook((sheet) => {
    sheet.addRows([['Orders 2024'], [], ['name', 'day', 'time', 'zip', 'sum', 'ok', 'iso', 'later']]);
    sheet.mergeCells('A1:H1');
    const name = { richText: [{ text: 'Zo' }, { text: 'ë', font: { bold: true } }] };
    const sum = { formula: '0.1+0.2', result: 0.1 + 0.2 };
    const row = sheet.addRow([name, 43914, 0.75, 1234, sum, false, 111, { formula: 'E4*2' }]);
    for (const [column, numFmt] of [
      [2, 'dd.mm.yyyy'],
      [3, 'h:mm'],
      [4, '00000'],
      [5, '0.00 "days"'],
    ])
      row.getCell(column).numFmt = numFmt;
  });
  const app = await open(
    'a.xlsx',
    edited(bytes, {
      'xl/workbook.xml': (xml) => xml.replace('<workbookPr', '$& date1904="true"'),
      [SHEET]: (xml) =>
        xml
          .replace('><v>111<', ' t="d"><v>2024-03-25T00:00:00Z<')
          .replace(/<(\/?)(?=\w)/g, '<$1x:')
          .replace('xmlns=', 'xmlns:x='),
    }),
  );
  const row = {
    name: 'Zoë',
    day: '2024-03-25',
    time: '18:00:00',
    zip: '01234',
    sum: 0.3,
    ok: false,
    iso: '2024-03-25',
    later: '=E4*2',
  };
  expect(await app.read()).toEqual({ rows: [row], total: 1, skipped: [{ row: 1, reason: 'title' }], sheet: 'Orders' });
  await app.append({ name: 'Bob', day: '2027-01-01' });
  expect((await app.read()).rows[1]).toMatchObject({ name: 'Bob', day: '2027-01-01' });
});

test('a workbook append changes only its row and the ranges that take it in', async () => {
  const made = await workbook((sheet, book) => {
    const columns = ['name', 'amount', 'day'].map((name) => ({ name }));
    sheet.addTable({ name: 'T', ref: 'A1', columns, rows: [['Ann', 1.5, new Date('2024-03-25')]] });
    sheet.getCell('B2').numFmt = '0.00';
    sheet.getCell('A3').font = { bold: true };
    book.addWorksheet('Other').addRows([
      ['x', 'y'],
      [1, 2],
    ]);
  });
  const before = unzipSync(edited(made, { 'xl/charts/chart1.xml': () => '<chartSpace/>' }));
  const app = await open('a.xlsx', zipSync(before));
  const name = '=HYPERLINK("x") <&> $& _x0041_ \u0001';
  await app.append({ name, amount: '2.25', day: '2027-01-01' });
  await app.append({ name: 'Cy', amount: 9007199254740993n });

  const after = unzipSync(readFileSync(app.path));
  const changed = Object.keys(before).filter((part) => Buffer.compare(before[part], after[part]) !== 0);
  expect(changed.sort()).toEqual(['xl/tables/table1.xml', 'xl/workbook.xml', SHEET]);
  expect(strFromU8(after['xl/tables/table1.xml']).match(/ref="A1:C4"/g)).toHaveLength(2);
  const row = (await sheetIn(app.path)).getRow(3);
  expect(row.values.slice(1)).toEqual([
    expect.stringContaining('=HYPERLINK("x") <&> $&'),
    2.25,
    new Date('2027-01-01'),
  ]);
  expect([row.getCell(1).font.bold, row.getCell(2).numFmt]).toEqual([true, '0.00']);
  expect((await app.read()).rows.slice(1)).toEqual([
    { name, amount: 2.25, day: '2027-01-01' },
    { name: 'Cy', amount: 9007199254740993n, day: null },
  ]);
  expect((await app.read({ sheet: 'other' })).rows).toEqual([{ x: 1, y: 2 }]);
  expect([statSync(app.path).mode & 0o777, readdirSync(app.folder)]).toEqual([0o640, ['a.xlsx']]);
});

test('appends from two servers at once all arrive, even past a lock that a crash left', async () => {
  const one = await open('a.xlsx', await workbook((sheet) => sheet.addRow(['n', 'by'])));
  const two = await open('a.xlsx', undefined, { folder: one.folder, server: await serverProcess() });
  const numbers = Array.from({ length: 20 }, (_, n) => n);
  const lock = join(one.folder, '.a.xlsx.countersign-lock');
  writeFileSync(lock, '');
  utimesSync(lock, 0, 0);
  await one.append({ n: 20 });
  await Promise.all(numbers.map((n) => [one, two][n % 2].append({ n })));
  expect((await one.read()).rows.map(({ n }) => n).sort((a, b) => a - b)).toEqual([...numbers, 20]);
});

test('nothing is added under totals, or to a file that is open in a spreadsheet program', async () => {
  const content = 'name,amount\na,1\nb,2\nTotal,3\n';
  const app = await open('a.csv', content);
  expect(await app.read()).toMatchObject({ total: 2, skipped: [{ row: 4, reason: 'totals' }] });
  const append = () => app.direct('appendRow', { file: 'a.csv', fields: { name: 'c' } });
  await expect(append()).rejects.toMatchObject({ message: expect.stringContaining('holds totals'), uncertain: false });
  writeFileSync(join(app.folder, '.~lock.a.csv#'), '');
  await expect(append()).rejects.toMatchObject({ message: expect.stringContaining('is open in'), uncertain: false });
  expect(readFileSync(app.path, 'utf8')).toBe(content);
});

test('an append to a single column, or under a note, never hides a row', async () => {
  const app = await open('a.csv', 'note\n');
  const notes = ['Call Bo; then Cy', 'Doe, Jane', ' 1.10 ', '42', '01/02/2024'];
  for (const note of notes) expect(await app.append({ note })).toEqual({ row: { note } });
  expect((await app.read()).rows).toEqual(notes.map((note) => ({ note })));

  writeFileSync(app.path, `note,n\n${'x,1\n'.repeat(2_000)}Total,2000\n\nThank you\n`);
  await expect(app.append({ note: 'y' })).rejects.toThrow('Row 2002 holds totals');
  writeFileSync(app.path, 'note,n\nx,1\n\nSource: the shop\n');
  await expect(app.append({ note: 'y' })).rejects.toThrow('Row 4 is a note');
  writeFileSync(app.path, '');
  await expect(app.append({ note: 'y' })).rejects.toThrow('is empty');
});

test('an appended version keeps its digits, and an appended amount leaves its column numbers', async () => {
  const app = await open('a.csv', 'version,x\n1,12.50\n');
  await app.append({ version: '1.10', x: 12.5 });
  expect((await app.read()).rows).toEqual([
    { version: 1, x: 12.5 },
    { version: '1.10', x: 12.5 },
  ]);
});

test("text spelled as its column's values is such a value, and a number never settles a doubt about others", async () => {
  const app = await open('a.csv', 'day;amount\n25.03.2024;1.234,5\n');
  expect((await app.append({ day: '01.02.2024', amount: '-12,50' })).row).toEqual({ day: '2024-02-01', amount: -12.5 });
  expect((await app.append({ day: '1/2/24', amount: '7-' })).row).toEqual({ day: '1/2/24', amount: '7-' });
  expect(readFileSync(app.path, 'utf8')).toContain(`01.02.2024;-12,50\n"'1/2/24";"'7-"\n`);
  writeFileSync(app.path, 'day;amount\nx;1.234\n');
  await expect(app.append({ amount: 2.5 })).rejects.toThrow('Set decimalMark');
  await expect(app.append({ day: 'a\0b' })).rejects.toThrow('holds a NUL');
});

test.each([
  ['a.csv', () => 'id,amount\n"1","12.50"\n'],
  [
    'a.xlsx',
    () =>
      workbook((sheet) => {
        sheet.addRows([
          ['id', 'amount'],
          ['1', '12.50'],
        ]);
        sheet.getColumn(1).numFmt = '@';
      }),
  ],
])("%s is read in the language of the workflow's version", async (file, content) => {
  const app = await open(file, await content());
  const rowsIn = (language) =>
    app.within(async ({ actions }, context) => {
      return (await actions.readRows.run(context, { file }, { id: 'call', language })).rows;
    });
  expect(await rowsIn(1)).toMatchObject([{ id: 1 }]);
  expect(await rowsIn(2)).toEqual([{ id: '1', amount: '12.50' }]);
});

test('an earlier version appends under a row that it does not take for units', async () => {
  const app = await open('a.csv', 'name,speed\n,km/h\n');
  await app.within(({ actions }, context) =>
    actions.appendRow.run(context, { file: 'a.csv', fields: { name: 'A', speed: 5 } }, { id: 'call', language: 3 }),
  );
  expect(readFileSync(app.path, 'utf8')).toBe('name,speed\n,km/h\nA,5\n');
});

test('a merged cell has its value in each of its rows and columns', async () => {
  const bytes = await workbook((sheet) => {
    sheet.addRows([
      ['region', 'Sales'],
      [null, 'Q1', 'Q2'],
      ['North', 1, 2],
      [null, 3, 4],
      ['South', 'closed'],
      ['West', 5, 6],
    ]);
    for (const range of ['A1:A2', 'B1:C1', 'A3:A4', 'B5:C5', 'A6:A7']) sheet.mergeCells(range);
  });
  const app = await open('a.xlsx', bytes);
  await app.append({ region: 'East', Q1: 7 });
  const { rows, skipped } = await app.read();
  expect(rows.map(Object.values)).toEqual([
    ['North', 1, 2],
    ['North', 3, 4],
    ['South', 'closed', 'closed'],
    ['West', 5, 6],
    ['East', 7, null],
  ]);
  expect(skipped).toEqual([{ row: 1, reason: 'title' }]);
});

test("a cell's format says whether it is a code, text, a date or a number", async () => {
  const phone = '[<=9999999]###\\-####;\\(###\\)\\ ###\\-####';
  const cells = [
    [21341234, '00000\\-0000', '02134-1234'],
    [12345678, '000-00-0000', '012-34-5678'],
    [5551234, phone, '555-1234'],
    [2125551234, phone, '(212) 555-1234'],
    [612345678, '0#" "##" "##" "##" "##', '06 12 34 56 78'],
    [42, '"INV-"0000', 'INV-0042'],
    [1234567, '#\\ ###\\ ##0', 1234567],
    [12, '0 "kg"', 12],
    [12.5, '0.00 USD', 12.5],
    [1234.5600000000002, 'General', 1234.56],
    [59, 'yyyy-mm-dd', '1900-02-28'],
    ['1,250', '@', '1,250'],
    ['01/02/2024', '@', '01/02/2024'],
    ['TRUE', '@', 'TRUE'],
    [42, '@', '42'],
  ];
  const bytes = await workbook((sheet) => {
    sheet.addRow(cells.map((_, index) => `c${index}`));
    sheet.addRow(cells.map(([value]) => value)).eachCell((cell, column) => {
      cell.numFmt = cells[column - 1][1];
    });
  });
  const app = await open('a.xlsx', bytes);
  expect(Object.values((await app.read()).rows[0])).toEqual(cells.map(([, , shown]) => shown));
});

test.each([
  ['backslashes', (name) => name.replaceAll('/', '\\')],
  ['other letter case', (name) => name.replace('sharedStrings', 'SharedStrings').replace('sheet1', 'Sheet1')],
  ['no styles', (name) => (name === 'xl/styles.xml' ? 'unused' : name)],
])('a workbook whose parts have %s is read and appended to', async (_, rename) => {
  const made = await workbook((sheet) =>
    sheet.addRows([
      ['name', 'zip'],
      ['Ann', '10115'],
    ]),
  );
  const withoutStyles = (xml) => xml.replace(/<[^<]*styles\.xml[^>]*>/, '');
  const hasStyles = rename('xl/styles.xml') !== 'unused';
  const edits = hasStyles ? {} : { 'xl/_rels/workbook.xml.rels': withoutStyles, '[Content_Types].xml': withoutStyles };
  const parts = Object.entries(unzipSync(edited(made, edits))).map(([name, bytes]) => [rename(name), bytes]);
  const app = await open('a.xlsx', zipSync(Object.fromEntries(parts)));
  await app.append({ name: 'Bo', zip: '01234' });
  expect((await app.read()).rows).toEqual([
    { name: 'Ann', zip: 10115 },
    { name: 'Bo', zip: '01234' },
  ]);
  expect(Object.keys(unzipSync(readFileSync(app.path)))).toHaveLength(parts.length + (hasStyles ? 0 : 1));
});

test('an empty sheet has no rows, and takes none until it has column names', async () => {
  const app = await open('a.xlsx', await workbook(() => {}));
  expect(await app.read()).toEqual({ rows: [], total: 0, skipped: [], sheet: 'Orders' });
  await expect(app.append({ name: 'Ann' })).rejects.toThrow('The sheet is empty');
});

test('appends that wait for one workbook all arrive, whatever their time limit, in one rewrite', async () => {
  const app = await open('a.xlsx', await workbook((sheet) => sheet.addRows([['n'], [0]])));
  const lock = join(app.folder, '.a.xlsx.countersign-lock');
  writeFileSync(lock, '');
  let rewrites = 0;
  const watcher = watch(app.folder, (_, name) => name === 'a.xlsx' && rewrites++);
  onTestFinished(() => watcher.close());
  const numbers = Array.from({ length: 100 }, (_, n) => n + 1);
  const append = (n, timeoutMs) => app.direct('appendRow', { file: 'a.xlsx', fields: { n } }, timeoutMs);
  const appends = Promise.all(numbers.map((n) => append(n, n === 1 ? 30_000 : 10)));
  await delay(500);
  rmSync(lock);
  expect(await appends).toEqual(numbers.map((n) => ({ row: { n } })));
  expect((await sheetIn(app.path)).getColumn(1).values.slice(3)).toEqual(numbers);
  expect(rewrites).toBe(1);
});
