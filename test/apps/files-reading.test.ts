import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { JOBS } from '../../src/apps/builtin/files/jobs.ts';
import { scratch } from '../support/server.ts';

function readAll(content, options = {}) {
  const path = join(scratch(), 'file.csv');
  writeFileSync(path, content);
  return JOBS.read({ path, isWorkbook: false, options });
}

const read = (content, options = {}) => readAll(content, options).rows;

const CLEAN = 'name,amount,day\nZoë,1234.5,2024-03-25\nBob,-7,2024-01-02\n';

test.each([
  ['a clean file', CLEAN],
  ['a byte-order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['old Mac line ends', CLEAN.replaceAll('\n', '\r')],
  ['doubled carriage returns', CLEAN.replaceAll('\n', '\r\r\n')],
  ['tabs', CLEAN.replaceAll(',', '\t')],
  ["Excel's Unicode text", Buffer.from(`\ufeff${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
  ['a separator line', `sep=;\n${CLEAN.replaceAll(',', ';')}`],
  ['a code fence', `\`\`\`csv\n${CLEAN}\`\`\`\n`],
  ['German spellings', 'name;amount;day\nZoë;1.234,5;25.03.2024\nBob;-7;02.01.2024'],
  ['French spellings', 'name;amount;day\nZoë;1\u202f234,5;25/03/2024\nBob;−7;02/01/2024'],
  ['American spellings', 'name, amount, day\nZoë, "1,234.50", 3/25/24\nBob, (7), 1/2/24'],
  ['month names', 'name,amount,day\nZoë,1.2345E+03,25-Mar-24\nBob,7-,"January 2, 2024"'],
  ['signed amounts', 'name;amount;day\nZoë;+1 234,50;25/03/2024\nBob;-7;02/01/2024'],
  ['quotes around every amount', 'name,amount,day\nZoë,"1,234.50",2024-03-25\nBob,"-7.00",2024-01-02'],
  ['a title', `Orders 2024\n\n${CLEAN}`],
  ['a padded title and export details', `Orders,,\nExported,2024-04-01,\nBy,Ann,\n,,\n${CLEAN}`],
  ['group names', `Who,What,\n${CLEAN}`],
  ['empty rows and columns', 'name,amount,day,\n\nZoë,1234.5,2024-03-25,\n , ,,\nBob,-7,2024-01-02,\n,,,\n'],
  ['units and totals', `${CLEAN.replace('\n', '\n,EUR,\n')}Total,1227.5,\n`],
])('the same rows come from %s', (_, content) => {
  expect(read(content)).toEqual([
    { name: 'Zoë', amount: 1234.5, day: '2024-03-25' },
    { name: 'Bob', amount: -7, day: '2024-01-02' },
  ]);
});

test.each([
  ['a;b\nx;1.234', /"1.234" in row 2, column "b".*decimalMark/, { decimalMark: ',' }, [{ a: 'x', b: 1234 }]],
  ['a,b\nx,01/02/2024', /row 2.*dateOrder/, { dateOrder: 'day_first' }, [{ a: 'x', b: '2024-02-01' }]],
  [
    'x,5\ny,6',
    /headerRow/,
    { headerRow: 0 },
    [
      { A: 'x', B: 5 },
      { A: 'y', B: 6 },
    ],
  ],
  ['a,b\n1,2\n\nc,d\n3,4', /row 1 and row 4/, { headerRow: 4 }, [{ c: 3, d: 4 }]],
  ['a\n1,5\n2,5', /headerRow/, { separator: ';' }, [{ a: 1.5 }, { a: 2.5 }]],
  [
    Buffer.from('a\nMu\xf1oz \x80', 'latin1'),
    /"Muñoz €" in windows-1252, "Muńoz €" in windows-1250.*Set encoding/,
    { encoding: 'windows-1252' },
    [{ a: 'Muñoz €' }],
  ],
])('what could be read in two ways names the parameter that settles it: %#', (content, message, options, rows) => {
  expect(() => read(content)).toThrow(message);
  expect(read(content, options)).toEqual(rows);
});

test('a broken file is refused with its row', () => {
  expect(() => read('a,b\nx,1\nDoe, J,2\ny,3')).toThrow('Row 3 has more values');
  expect(() => read('a,b\nx,1\n"open,2\ny,3')).toThrow('Row 3 is not valid CSV');
});

test('codes, long numbers and lookalikes keep what they say', () => {
  const content = `zip,phone,id,version,exact,ok,size,size
01234,+4930123,9007199254740993,1.2.10,0.12345678901234567890,FALSE,12E3,5" disk
10115,+4940123,1,1.3.11,n/a,true,x,y`;
  expect(read(content).map(Object.values)).toEqual([
    ['01234', '+4930123', 9007199254740993n, '1.2.10', '0.12345678901234567890', false, '12E3', '5" disk'],
    ['10115', '+4940123', 1, '1.3.11', 'n/a', true, 'x', 'y'],
  ]);
  expect(read('name,2023,2024\nShell,1,2\nTotal,5,9')).toHaveLength(2);
  expect(read(',name\n0,a\n1,b', { headerRow: 1 })[0]).toEqual({ A: 0, name: 'a' });
  expect(read('name\nAnn\nBob; Jr\nCy')).toHaveLength(3);
});

test.each([
  ['host,ip,load\nweb,192.168.100.200,1.250', [['web', '192.168.100.200', 1.25]]],
  [
    'ip;load\n192.168.100.200;1.5\n10.0.0.1;1.250',
    [
      ['192.168.100.200', 1.5],
      ['10.0.0.1', 1.25],
    ],
  ],
  ['build,load\n1.200.300,1.250', [['1.200.300', 1.25]]],
  [
    'phone,load\n555.123.456,1.250\n912 345 678,2',
    [
      ['555.123.456', 1.25],
      ['912 345 678', 2],
    ],
  ],
  ['version\n1.10\n1.2.3\n2.0', [['1.10'], ['1.2.3'], ['2.0']]],
  [
    'city;people\nBerlin;3.645.000\nBonn;330.000',
    [
      ['Berlin', 3645000],
      ['Bonn', 330000],
    ],
  ],
  ['a,b\n"1.234,5",1.250', [[1234.5, 1250]]],
  ['a,b\n"7,00",1.250', [[7, 1250]]],
  [
    'a;b\nx;1,5\ny;1.2.3\nz;4',
    [
      ['x', 1.5],
      ['y', '1.2.3'],
      ['z', 4],
    ],
  ],
  ['a;b\n1.234.567;1.250', [[1234567, 1250]]],
  ['a,b\n+1.5551234567,+1.50', [['+1.5551234567', 1.5]]],
  [
    'a,b\n1,"1.10"\n2,"  x "',
    [
      [1, '1.10'],
      [2, '  x '],
    ],
  ],
  ['a,b\n"1.10","x"', [[1.1, 'x']]],
  ['a , b\n"x, y" , "z" ', [['x, y', 'z']]],
])('what is no number stays text, and is no evidence for another column: %j', (content, values) => {
  expect(read(content).map(Object.values)).toEqual(values);
});

test.each([
  [
    ',name\nx,Ann\ny,Bo',
    [
      { A: 'x', name: 'Ann' },
      { A: 'y', name: 'Bo' },
    ],
  ],
  [
    ',name\n0,Ann\n1,Bo',
    [
      { A: 0, name: 'Ann' },
      { A: 1, name: 'Bo' },
    ],
  ],
  [
    ',name\nx,Ann\n1,Bo',
    [
      { A: 'x', name: 'Ann' },
      { A: 1, name: 'Bo' },
    ],
  ],
  [
    ',a,b\nx,p,q\ny,r,s',
    [
      { A: 'x', a: 'p', b: 'q' },
      { A: 'y', a: 'r', b: 's' },
    ],
  ],
  [
    'a,b,\nx,p,VIP\ny,q,',
    [
      { a: 'x', b: 'p', C: 'VIP' },
      { a: 'y', b: 'q', C: null },
    ],
  ],
  [
    'a,b\nx,1,VIP\ny,2',
    [
      { a: 'x', b: 1, C: 'VIP' },
      { a: 'y', b: 2, C: null },
    ],
  ],
  [
    'a;b\nx\ny\nz',
    [
      { a: 'x', b: null },
      { a: 'y', b: null },
      { a: 'z', b: null },
    ],
  ],
  ['a,b\nx,"1;2\n3;4\n5;6"', [{ a: 'x', b: '1;2\n3;4\n5;6' }]],
  ['note\nCall Bo; then Cy', [{ note: 'Call Bo; then Cy' }]],
  ['name\nAnn\nDoe, Jane\nBo|Cy', [{ name: 'Ann' }, { name: 'Doe, Jane' }, { name: 'Bo|Cy' }]],
  ['a\nx\0\ny', [{ a: 'x\0' }, { a: 'y' }]],
  ['code\n```\nx', [{ code: '```' }, { code: 'x' }]],
  [
    'a,b\nx,1\n\nMary Ann Smith,',
    [
      { a: 'x', b: 1 },
      { a: 'Mary Ann Smith', b: null },
    ],
  ],
  [
    'a,b\nx,1\nTotal Care,1\ny,2',
    [
      { a: 'x', b: 1 },
      { a: 'Total Care', b: 1 },
      { a: 'y', b: 2 },
    ],
  ],
])('no row is lost from %j', (content, rows) => {
  expect(readAll(content)).toMatchObject({ rows, skipped: [] });
});

test.each([
  ['from the second row on', 'text,n\nOpening balance,"9.50"\n"CHECK 12","-45.00"\n"FUEL","3.00"', [9.5, -45, 3]],
  ['after a word that needs them', 'name,n\n"Doe, J","12.50"\n"Bo","13"\n"Cy","14"', [12.5, 13, 14]],
  ['on all but one column', 'status,text,n\nCleared,"SHOP","12.50"\nPending,"FUEL","3.00"', [12.5, 3]],
  ['on empty fields', 'fee,n\n"","12.50"\n"1","3.00"', [12.5, 3]],
  ['on all but missing values', '"n","name","score"\n"1","Ann",1.5\n"2","Bo",NA', [1, 2]],
  ['on all but nulls', '"n","note"\n"1","x"\n"2",NULL', [1, 2]],
])('an export that puts quotes %s has numbers', (_, content, numbers) => {
  expect(read(content).map(({ n }) => n)).toEqual(numbers);
});

test('a version of language 1 reads quotes and a first row of words as it did when it was published', () => {
  const quoted = 'id,ok,memo,list\n"1","false","PAY  ","\'1,5"';
  expect(read(quoted)).toEqual([{ id: '1', ok: 'false', memo: 'PAY  ', list: '1,5' }]);
  expect(read(quoted, { language: 1 })).toEqual([{ id: 1, ok: false, memo: 'PAY', list: '1,5' }]);
  const plans = 'plan,price\nBasic,Free\nPro,12\nTeam,30';
  expect(() => read(plans)).toThrow('Set headerRow');
  expect(read(plans, { language: 1 }).map(({ price }) => price)).toEqual(['Free', 12, 30]);
});

test.each([
  ['name,score\nAnn,NA\nBo,12\nCy,13', 3],
  ['product,qty,price\nTea,1,2\nCake,1,3\nColgate Total,2,4', 3],
  ['Contacts,\nname,email\nAnn,ann@example.com\nBo,bo@example.com', 2],
  ['metric,value\nOrders,3\nRefunds,1\nTotal,4\nCurrency,EUR', 3],
])('every row of data is found in %j', (content, total) => {
  expect(readAll(content).total).toBe(total);
});

const SALES = 'item,qty,amount\nTea,1,10\nCake,2,20\n';

test.each([
  [`${SALES}TOTAL,3,30\n\nGenerated by the shop`, { 4: 'totals', 6: 'note' }],
  [`${SALES}TOTAL,3,30\n,,\nThank you,,\nExported,2024-04-01,`, { 4: 'totals', 6: 'note', 7: 'note' }],
  [`${SALES}\nTotal sales,3,$30`, { 5: 'totals' }],
  [`${SALES}Subtotal,3,30\nGrand total,3,30`, { 4: 'totals', 5: 'totals' }],
  [`${SALES}\n"Source: the shop, 2024",,`, { 5: 'note' }],
  [`${SALES}Total,3 items,30\nAverage,1.5,15\n\nPrepared by,Ann Lee`, { 4: 'totals', 5: 'note', 7: 'note' }],
  ['item,qty,amount\n"Tea",1,"10,00"\n"Cake",2,20\n"Total",3,30', { 4: 'totals' }],
  [`${SALES},3,30`, { 4: 'totals' }],
  [`${SALES}(2 rows)`, { 4: 'note' }],
  [`Sales\n# Source: the shop\n${SALES}`, { 1: 'title', 2: 'title' }],
  [`Here it is:\n\`\`\`csv\n${SALES}\`\`\`\nAnything else?`, { 1: 'title', 2: 'title', 6: 'note', 7: 'note' }],
  [SALES.replace('Cake', 'item,qty,amount\nCake'), { 3: 'header' }],
])('each row that is left out of %j is listed', (content, reasons) => {
  const { rows, skipped } = readAll(content);
  expect(rows).toEqual([
    { item: 'Tea', qty: 1, amount: 10 },
    { item: 'Cake', qty: 2, amount: 20 },
  ]);
  expect(Object.fromEntries(skipped.map(({ row, reason }) => [row, reason]))).toEqual(reasons);
});

test.each([
  ['a,b\nx,p,VIP\ny,q', { headerRow: 1 }, { a: 'x', b: 'p', C: 'VIP' }],
  ['a,b\nx,p,VIP\ny,q,new', { headerRow: 1 }, { a: 'x', b: 'p', C: 'VIP' }],
  ['a,b\nx,y,z\n1,2,3', { headerRow: 1 }, { a: 'x', b: 'y', C: 'z' }],
  [',,name\nx,y,Ann\nz,w,Bo', { headerRow: 1 }, { A: 'x', B: 'y', name: 'Ann' }],
  ['Sales, March\n\nname,city\nAnn,Oslo', { headerRow: 3 }, { name: 'Ann', city: 'Oslo' }],
  ['name,\nAnn,\nBo,VIP\nCy,', { headerRow: 1 }, { name: 'Ann', B: null }],
  ['name\nDoe, Jane\nRoe, Rich', { headerRow: 1 }, { name: 'Doe, Jane' }],
  ['tags\nred;blue\ngreen;pink', { headerRow: 1 }, { tags: 'red;blue' }],
  ['What,Cost\nitem,price\nTea,2\nCake,3', { headerRow: 2 }, { item: 'Tea', price: 2 }],
  ['Open tasks\n\ntask\nCall\nWrite', { headerRow: 3 }, { task: 'Call' }],
  ['ann@example.com\nbo@example.com', { headerRow: 0 }, { A: 'ann@example.com' }],
  ['price,qty\n"€ 2,50",1.200', { decimalMark: ',' }, { price: '€ 2,50', qty: 1200 }],
  ['sizes,load\n"1,2",1.250', { decimalMark: '.' }, { sizes: 1.2, load: 1.25 }],
  [Buffer.from('a,b\nx,1\n', 'utf16le'), { encoding: 'utf-16le' }, { a: 'x', b: 1 }],
  [Buffer.from('имя\nЗоë\n', 'utf16le').swap16(), { encoding: 'utf-16be' }, { имя: 'Зоë' }],
])('a doubt is put as a question, and the parameter settles it: %#', (content, options, first) => {
  const message = expect.stringContaining(Object.keys(options)[0]);
  expect(() => read(content)).toThrow(expect.objectContaining({ code: 'ambiguous_file', message }));
  expect(read(content, options)[0]).toEqual(first);
});

test('a stated encoding that cannot be right is not followed', () => {
  expect(read('\ufeffname\nZoë', { encoding: 'windows-1252' })).toEqual([{ name: 'Zoë' }]);
  const bigEndian = Buffer.from('a\nx\n', 'utf16le').swap16();
  for (const encoding of ['utf-8', 'utf-16le']) expect(() => read(bigEndian, { encoding })).toThrow('encoding');
});

test.each([',km/h,mg/L', ',-,-', '----,-----,----', ',in EUR,days', ',m²,kPa'])('the row %s is units', (units) => {
  const content = `name,speed,dose\n${units}\nA,1.5,2\nB,3,4\n`;
  expect(readAll(content)).toMatchObject({ total: 2, skipped: [{ row: 2, reason: 'units' }] });
  expect(readAll(content, { language: 3 }).total).toBe(3);
});

test('a first row that only lacks its figures is data', () => {
  expect(read('currency,total\nEUR,-\nUSD,3\nGBP,4\n')[0]).toEqual({ currency: 'EUR', total: '-' });
});

test('serial numbers are dates where the name or the other cells of their column say so', () => {
  const content = [
    'Due date,createdAt,shipped,Sales to date,zip,Start date',
    '46106,46106.75,2026-03-24,46106,46106,26084',
    '46107,,46107,46107,46107,26085',
  ].join('\n');
  const others = { 'Sales to date': 46106, zip: 46106, 'Start date': 26084 };
  const [first, second] = read(content);
  expect(first).toEqual({
    'Due date': '2026-03-25',
    createdAt: '2026-03-25T18:00:00',
    shipped: '2026-03-24',
    ...others,
  });
  expect(second).toMatchObject({ createdAt: null, shipped: '2026-03-26' });
  expect(read(content, { language: 3 })[0]).toMatchObject({ 'Due date': 46106 });
});

test.each([
  ['x\n1.1\n1.10\n2', ['1.1', '1.10', '2']],
  ['x\n250.10\n7.5\n250.1', ['250.10', '7.5', '250.1']],
  ['x\n3.9\n3.10\n3.11', ['3.9', '3.10', '3.11']],
  ['Version\n1.10', ['1.10']],
  ['appVersion\n1.0\n2.0', ['1.0', '2.0']],
  ['Item no.\n4.20\n4.30', ['4.20', '4.30']],
  ['version;x\n1,1;1,1\n1,10;1,10', ['1,1', 1.1, '1,10', 1.1]],
  ['Nr;x\n1.234;1,5', [1234, 1.5]],
  ['x\n12.50\n4\n9.5', [12.5, 4, 9.5]],
  ['x\n12.50\n12.5\n4.00', [12.5, 12.5, 4]],
  ['Unit price\n12.50\n12.5', [12.5, 12.5]],
  ['Rev. (€)\n12.50', [12.5]],
  ['Price per version\n12.50', [12.5]],
  ['version\n1\n2', [1, 2]],
  ['customer_id\n7.0\n8.0', [7, 8]],
])('decimals stay text where the column shows that they are codes: %j', (content, values) => {
  expect(read(content).flatMap(Object.values)).toEqual(values);
});

test('versions that were published before language 5 read such codes as numbers', () => {
  expect(read('version\n1.1\n1.10', { language: 4 })).toEqual([{ version: 1.1 }, { version: 1.1 }]);
  expect(read('Due date.,order.date\n46106,46106', { language: 4 }).flatMap(Object.values)).toEqual([46106, 46106]);
});

test('UTF-8 without a byte-order mark is not read as the stated code page', () => {
  for (const name of ['Zoë', 'Dvořák', 'Иван', '山田太郎'])
    expect(read(`name\n${name}`, { encoding: 'windows-1252' })).toEqual([{ name }]);
  expect(read('name\nZoë', { encoding: 'windows-1252', language: 4 })).toEqual([{ name: 'ZoÃ«' }]);
  const either = Buffer.from('name\nP\xd3\xa3', 'latin1');
  expect(() => read(either, { encoding: 'windows-1250' })).toThrow('"Pӣ" in UTF-8 and "PÓŁ" in windows-1250');
});
